// Package uninstall finds what Purser has put on a machine for one home, and removes that and nothing else.
package uninstall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/cmd/internal/service"
	"github.com/purserhq/purser/cmd/internal/setup"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// Kind is what an Item is.
type Kind string

// The kinds, in the order in which they are removed.
const (
	Unit    Kind = "unit"
	Team    Kind = "team"
	Daemon  Kind = "daemon"
	Agent   Kind = "agent"
	Sockets Kind = "sockets"
	State   Kind = "state"
)

// Item is one thing to remove.
type Item struct {
	Kind Kind `json:"kind"`
	// Where is a path, or a team's URL.
	Where string `json:"where"`
	// Detail says what goes, and after Apply what became of a team.
	Detail  string `json:"detail"`
	Removed bool   `json:"removed"`
	// Problem says why it cannot be removed, or was not.
	Problem string `json:"problem,omitempty"`

	remove func(context.Context, *Item) error
}

// Kept is something that stays, though it might be taken for Purser's.
type Kept struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Settings say what to uninstall.
type Settings struct {
	Home home.Dir
	// Client is the home's. It must be able to start the daemon, by which panes are ended and a team is left.
	Client *client.Client
	// KeepState leaves the home's files as they are, and so its place in its teams.
	KeepState bool
}

// Plan is an uninstall, before or after Apply.
type Plan struct {
	Items []Item `json:"items"`
	Kept  []Kept `json:"kept"`

	settings Settings
	// units is nil if there are none to remove.
	units *service.Service
	// enrolled says that the machine is to be taken out of a team that is served elsewhere.
	enrolled bool
}

// Survey makes a plan. It changes nothing, starts no daemon and asks no server.
func Survey(ctx context.Context, settings Settings) (*Plan, error) {
	p := &Plan{Items: []Item{}, Kept: []Kept{}, settings: settings}
	state, err := surveyFolder(string(settings.Home))
	if err != nil {
		return nil, err
	}
	units, err := service.For(settings.Home)
	if err != nil {
		return nil, err
	}
	p.addUnits(units)
	if !settings.KeepState {
		p.addTeams(state)
	}
	p.addDaemon(ctx)
	p.addAgents()
	p.addSockets()
	p.addState(state)
	p.keepSettings()
	return p, nil
}

func (p *Plan) add(kind Kind, where, detail string, remove func(context.Context, *Item) error) {
	p.Items = append(p.Items, Item{Kind: kind, Where: where, Detail: detail, remove: remove})
}

func (p *Plan) addUnits(units *service.Service) {
	for _, path := range units.Paths() {
		p.units = units
		p.add(Unit, path, "starts Purser at boot", func(context.Context, *Item) error {
			_, err := units.Remove() // the first takes them all
			return err
		})
	}
}

func (p *Plan) addAgents() {
	for _, t := range setup.Traces(p.settings.Home) {
		parts := "entries"
		switch {
		case t.Hooks && t.Server:
			parts = "hooks and MCP server"
		case t.Hooks:
			parts = "hooks"
		case t.Server:
			parts = "MCP server"
		}
		p.add(Agent, t.Path, fmt.Sprintf("only Purser's %s, from %s", parts, t.Agent.Title), func(context.Context, *Item) error { return t.Remove() })
		if t.Problem != nil {
			p.Items[len(p.Items)-1].Problem = t.Problem.Error()
		}
	}
}

// addSockets takes the folder in /tmp of a home whose path is long.
func (p *Plan) addSockets() {
	dir := p.settings.Home.SocketDir()
	if info, err := os.Lstat(dir); dir == string(p.settings.Home) || err != nil || !info.IsDir() || !mine(info) {
		return
	}
	p.add(Sockets, dir, "the home's sockets", func(context.Context, *Item) error { return clearFolder(dir, "") })
}

func (p *Plan) addState(state folder) {
	dir := string(p.settings.Home)
	if p.settings.KeepState {
		if len(state.ours) > 0 {
			p.Kept = append(p.Kept, Kept{dir, "the state, with the credentials of its teams"})
		}
		return
	} else if len(state.ours) == 0 && !running(p.settings.Home) && !state.abandoned {
		return
	}
	p.add(State, dir, state.describe(), func(_ context.Context, item *Item) error {
		if !slices.ContainsFunc(p.Items, func(i Item) bool { return i.Kind == Agent && !i.Removed }) {
			return clearFolder(dir, "")
		} else if err := clearFolder(dir, setup.ReceiptDir); err != nil {
			return err
		}
		item.Detail += "; " + setup.ReceiptDir + " stays until every agent's file is done"
		return nil
	})
	if len(state.foreign) > maxNamed {
		p.Kept = append(p.Kept, Kept{dir, fmt.Sprintf("%d files and folders in it that are not Purser's", len(state.foreign))})
		return
	}
	for _, name := range state.foreign {
		p.Kept = append(p.Kept, Kept{filepath.Join(dir, name), "not written by Purser"})
	}
}

// maxNamed bounds the foreign files that are listed one by one. A home may be the user's whole HOME.
const maxNamed = 12

// keepSettings lists the folder of config.toml, in which Purser writes nothing.
func (p *Plan) keepSettings() {
	dir := filepath.Dir(config.Path(p.settings.Home))
	if _, err := os.Stat(dir); err == nil && dir != string(p.settings.Home) {
		p.Kept = append(p.Kept, Kept{dir, "your own settings"})
	}
}

// Apply removes the items, and notes in each how that went. It goes on past a failure, except that it
// takes no file from under a daemon that it could not stop. It can be run again.
func (p *Plan) Apply(ctx context.Context) error {
	var failed []string
	for i := range p.Items {
		item := &p.Items[i]
		var err error
		if (item.Kind == Sockets || item.Kind == State) && running(p.settings.Home) {
			err = errors.New("the daemon or its keeper is still running; `purser daemon stop --panes` ends them")
		} else {
			err = item.remove(ctx, item)
		}
		if item.Removed, item.Problem = err == nil, ""; err != nil {
			item.Problem = err.Error()
		}
		if err != nil && item.Kind != Team { // a server that has gone must not keep Purser installed
			failed = append(failed, item.Where)
		}
	}
	if p.units != nil {
		p.units.Unload(ctx, running(p.settings.Home))
	}
	if len(failed) > 0 {
		return fmt.Errorf("could not finish with %s; mend that, and run this again", strings.Join(slices.Compact(failed), ", "))
	}
	return nil
}
