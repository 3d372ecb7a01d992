package pane

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// session is the conversation that an agent last had in a pane.
type session struct {
	Harness string `json:"harness"`
	ID      string `json:"id"`
	// File is its transcript, if that is known. It is never read here.
	File string `json:"file,omitempty"`
	// Hooked says that the agent's own hook named it, which outranks a look at its open files.
	Hooked bool `json:"hooked,omitempty"`
}

// SetSession notes the conversation that the pane's agent has.
func (p *Pane) SetSession(harness, id, file string) {
	if err := p.change(func(r *record) { r.Session = session{Harness: harness, ID: id, File: file} }); err != nil {
		p.reg.settings.Log.Warn("saving a pane", "error", err)
	}
}

// LookForSession finds the transcript that a Codex without hooks holds open. Of several, the conversation's own
// is the one that was written last when a turn has ended.
func (p *Pane) LookForSession() {
	p.mu.Lock()
	was, pid, hooked := p.rec.Session, p.rec.PID, p.rec.Attention.Agent.Agent != ""
	p.mu.Unlock()
	if p.Info().ExitCode != nil || was.Hooked && hooked {
		return
	}
	var file string
	var written time.Time
	for _, open := range foreground.OpenFiles(pid, proto.Codex) {
		if strings.HasPrefix(path.Base(open), "rollout-") && native.IDInName(open) != "" {
			if info, err := os.Stat(open); err == nil && info.ModTime().After(written) {
				file, written = open, info.ModTime()
			}
		}
	}
	if file != "" && file != was.File {
		p.SetSession(proto.Codex, native.IDInName(file), file)
	}
}

// LookForSessions does that in every pane, soon.
func (r *Registry) LookForSessions() {
	if r.seeking.CompareAndSwap(false, true) {
		go r.run(func() {
			r.seeking.Store(false)
			for _, p := range r.List() {
				p.LookForSession()
			}
		})
	}
}

// resumed returns the command that takes up the conversation of a pane that was started as an agent, or else its own.
func (r record) resumed() []string {
	if _, err := os.Stat(r.Session.File); r.Session.File == "" || err == nil { // a harness writes none until the first prompt
		if command := native.Resume(r.Command, r.Session.Harness, r.Session.ID, r.Dir, false); command != nil {
			return command
		}
	}
	return r.Command
}

// Runs reports whether a harness is in the pane's foreground.
func (p *Pane) Runs(harness string) bool {
	return slices.ContainsFunc(p.foreground().Job, func(args []string) bool {
		return slices.ContainsFunc(args[:min(len(args), 2)], func(word string) bool { return path.Base(word) == harness })
	})
}

// Prompt types a prompt at an agent that is waiting for one. At any other time, its Enter could answer a
// permission request.
func (p *Pane) Prompt(ctx context.Context, from *Caller, text string) error {
	text = strings.TrimSpace(strings.ReplaceAll(proto.CleanText(text, proto.MaxPrompt), "\ufeff", ""))
	if strings.HasPrefix(text, "!") || strings.HasPrefix(text, "/") {
		return proto.Errorf(proto.CodeDenied, "the agent would run a turn that starts with ! or / as a command; put a word before it")
	}
	p.look()
	_, err := p.send(ctx, from, func() ([]part, error) {
		_, drafted := p.draftedBy()
		switch state := p.rec.Attention.Status.State; {
		case state == proto.NeedsYou:
			return nil, proto.Errorf(proto.CodeBusy, "the agent is waiting for its custodian's answer, so nothing was sent; try again when it has had that")
		case state == proto.Working || !p.term.Modes().Has(screen.BracketedPaste):
			return nil, proto.Errorf(proto.CodeBusy, "the agent is busy, so nothing was sent; try again when its turn has ended")
		case drafted:
			return nil, proto.Errorf(proto.CodeBusy, "someone is typing to the agent, so nothing was sent; try again soon")
		}
		return p.encode(Input{Text: []byte(text), Keys: []screen.Key{{Code: screen.KeyEnter}}, Paste: new(true)}), nil
	})
	return err
}
