package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
)

const knownAlerts = "[alerts] webhook, ntfy, token, after, done, failed, bell, desktop, title"

// alerts is the table of that name.
type alerts struct {
	Webhook address `toml:"webhook"`
	Ntfy    address `toml:"ntfy"`
	Token   token   `toml:"token"`
	After   age     `toml:"after"`
	Done    bool    `toml:"done"`
	Failed  bool    `toml:"failed"`
	Bell    bool    `toml:"bell"`
	Desktop bool    `toml:"desktop"`
	Title   bool    `toml:"title"`
}

func defaultAlerts() alerts {
	return alerts{After: age{daemon.DefaultConfig().Alerts.After}, Done: true, Failed: true, Bell: true, Desktop: true, Title: true}
}

func (a alerts) posted() daemon.Alerts {
	return daemon.Alerts{Webhook: a.Webhook.url, Ntfy: a.Ntfy.url, Token: a.Token.text, After: a.After.length, SkipDone: !a.Done, SkipFailed: !a.Failed}
}

// The errors below do not repeat the value, which may be a secret.

type address struct{ url string }

func (a *address) UnmarshalText(text []byte) error {
	a.url = strings.TrimSpace(string(text))
	if u, err := url.Parse(a.url); a.url != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "") {
		return errors.New(`that is not a URL; write it whole, as in "https://ntfy.example.com/TOPIC"`)
	}
	return nil
}

type token struct{ text string }

func (t *token) UnmarshalText(text []byte) error {
	if t.text = strings.TrimSpace(string(text)); t.text != proto.Clean(t.text, proto.MaxAlert) {
		return errors.New("a token is one line of printable text; copy it again")
	}
	return nil
}
