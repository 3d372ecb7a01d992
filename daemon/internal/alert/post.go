package alert

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	alertFormat  = 1
	postTimeout  = 10 * time.Second
	maxRetryWait = 15 * time.Minute
)

type destination struct {
	url, token string
	ntfy       bool
}

func (c Config) destinations() (all []destination) {
	if c.Webhook != "" {
		all = append(all, destination{c.Webhook, c.Token, false})
	}
	if c.Ntfy != "" {
		all = append(all, destination{c.Ntfy, c.Token, true})
	}
	return all
}

// name is that of its setting.
func (to destination) name() string {
	if to.ntfy {
		return "alerts.ntfy"
	}
	return "alerts.webhook"
}

func headline(a proto.Alert) string {
	return a.Machine + "/" + a.Name + map[proto.State]string{proto.NeedsYou: " needs you", proto.Done: " is done", proto.Failed: " has failed"}[a.State]
}

func newAlert(id string, p proto.Pane, now time.Time) proto.Alert {
	a := proto.Alert{Format: alertFormat, ID: id, Machine: p.Machine, Pane: p.ID, Name: p.Name, State: p.State, Message: p.Message, Source: p.Source, Since: p.Since}
	if a.Text = fmt.Sprintf("%s (%s)", headline(a), proto.FormatDuration(now.Sub(p.Since))); p.Message != "" {
		// Chat services read <…> as a mention or a link, and a pane's words must not be either.
		a.Text += ": " + strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(p.Message)
	}
	return a
}

func (to destination) request(ctx context.Context, a proto.Alert) (*http.Request, error) {
	body, err := json.Marshal(a)
	header := http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {a.ID}}
	if to.ntfy {
		body, header = []byte(cmp.Or(a.Message, headline(a))), http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
		header.Set("Title", mime.BEncoding.Encode("UTF-8", headline(a)))
		header.Set("Priority", map[proto.State]string{proto.NeedsYou: "high", proto.Failed: "high", proto.Done: "default"}[a.State])
	}
	if err != nil {
		return nil, err
	} else if to.token != "" {
		header.Set("Authorization", "Bearer "+to.token)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, bytes.NewReader(body))
	if err == nil {
		req.Header = header
	}
	return req, err
}

// post reports whether a failure is worth trying again, and how long the other side asked to be left alone.
// Its error leaves the address out, since that is often the secret.
func (to destination) post(ctx context.Context, a proto.Alert) (again bool, wait time.Duration, err error) {
	name := to.name()
	req, err := to.request(ctx, a)
	if err != nil {
		return false, 0, fmt.Errorf("%s is not a URL; correct it in config.toml", name)
	}
	resp, err := (&http.Client{
		Timeout: postTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}).Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return true, 0, fmt.Errorf("%s cannot be reached: %w", name, failure.Err)
	} else if err != nil {
		return true, 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return false, 0, nil
	}
	seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32) // without it, the usual pause
	again = resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusRequestTimeout
	return again, min(time.Duration(seconds)*time.Second, maxRetryWait), fmt.Errorf("%s answered %d %s; check its URL and alerts.token", name, resp.StatusCode, http.StatusText(resp.StatusCode))
}
