package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
)

// alerts is the table of that name.
type alerts struct {
	Webhook address `toml:"webhook"` // Where an [alert](attention.md#alerts) is posted as JSON.
	Ntfy    address `toml:"ntfy"`    // An ntfy topic to which it is posted.
	Token   token   `toml:"token"`   // A bearer token, sent to both.
	After   age     `toml:"after"`   // How long an item must have waited to be posted.
	Done    bool    `toml:"done"`    // `false` leaves out the items that are done.
	Failed  bool    `toml:"failed"`  // `false` leaves out those that have failed.
	Bell    bool    `toml:"bell"`    // Ring your terminal's bell.
	Desktop bool    `toml:"desktop"` // Have your terminal raise a desktop notification.
	Title   bool    `toml:"title"`   // Count the items in your terminal's title.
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
