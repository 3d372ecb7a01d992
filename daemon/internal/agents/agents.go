// Package agents is the machine's briefed agents: their records, directories and sockets, and which
// panes are theirs.
package agents

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/brief"
	"github.com/purserhq/purser/daemon/internal/sock"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

const (
	storedFile   = "agents.json"
	storedFormat = 1
	// maxAgents bounds a machine's.
	maxAgents = 128
	// maxMade bounds the panes that an agent is remembered to have made, closed ones too.
	maxMade = 4096
)

// Record is what is stored about an agent.
type Record struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Profile   string    `json:"profile,omitempty"`
	Reference string    `json:"reference"`
	Created   time.Time `json:"created"`
	// Briefed is set last. Without it the agent may not start.
	Briefed bool `json:"briefed"`
	// Place is the id of the pane or chat where it last started, and Made holds those of the panes that it made.
	Place string   `json:"place,omitempty"`
	Made  []string `json:"made,omitempty"`
}

// Principal is who its socket says is calling.
func (r Record) Principal() access.Principal {
	return access.Principal{ID: r.ID, Name: "agent:" + r.Name, Agent: true}
}

// Settings are fixed for a registry's life.
type Settings struct {
	Home home.Dir
	Now  func() time.Time
	// Accept serves a connection to an agent's socket, until ctx ends. It must not block.
	Accept func(ctx context.Context, conn *net.UnixConn, who access.Principal)
	// Changed is called when a record has changed. It must not block.
	Changed func()
}

// Registry is safe for concurrent use.
type Registry struct {
	settings Settings
	// records is keyed by id, and is replaced whole, so that no decision waits for the disk.
	records atomic.Pointer[map[string]Record]
	// problem says why the records could not be read. Nothing is written over them then.
	problem error

	mu    sync.Mutex
	doors map[string]door
	shut  bool
}

// door is an agent's socket, or why it has none.
type door struct {
	close func()
	err   error
}

// Open loads the records, and opens each agent's socket.
func Open(settings Settings) *Registry {
	r := &Registry{settings: settings, doors: map[string]door{}}
	var records map[string]Record
	records, _, r.problem = home.Load[map[string]Record](settings.Home.Path(storedFile), storedFormat)
	r.records.Store(&records)
	for _, a := range records {
		r.mint(a)
	}
	return r
}

// Problem says why there are no agents, if their records could not be read.
func (r *Registry) Problem() error { return r.problem }

// Close closes the sockets.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shut = true
	for id := range r.doors {
		r.shutDoor(id)
	}
}

// List returns the agents, oldest first.
func (r *Registry) List() []Record {
	return slices.SortedFunc(maps.Values(*r.records.Load()), func(a, b Record) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
}

// Find returns the agent with exactly that id or name.
func (r *Registry) Find(ref string) (Record, bool) {
	for _, a := range *r.records.Load() {
		if a.ID == ref || a.Name == ref {
			return a, true
		}
	}
	return Record{}, false
}

// Made reports whether an agent made the pane in a target.
func (r *Registry) Made(agentID string, target access.Target) bool {
	kind, id := target.Split()
	return kind == access.KindPane && slices.Contains((*r.records.Load())[agentID].Made, id)
}

// Dir returns an agent's directory.
func (r *Registry) Dir(a Record) string { return r.settings.Home.Path("agents", a.Name) }

// socket is named by the id, so that what an earlier agent of the same name left running does not become this one.
func (r *Registry) socket(a Record) string {
	return filepath.Join(r.settings.Home.SocketDir(), a.ID+".sock")
}

// Credential returns the variable that keeps a program to an agent's socket, whether or not that could be minted.
func (r *Registry) Credential(a Record) string { return proto.EnvSocket + "=" + r.socket(a) }

// Facts returns what an agent's brief tells it.
func (r *Registry) Facts(a Record) brief.Facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.facts(a)
}

func (r *Registry) facts(a Record) brief.Facts {
	f := brief.Facts{Name: a.Name, Reference: a.Reference, Dir: r.Dir(a), Socket: r.socket(a)}
	if err := r.doors[a.ID].err; err != nil {
		f.Socket, f.Problem = "", err.Error()
	}
	return f
}

// mint opens an agent's socket, unless that is open and still there.
func (r *Registry) mint(a Record) {
	if _, err := os.Lstat(r.socket(a)); r.shut || r.doors[a.ID].close != nil && err == nil {
		return
	}
	r.shutDoor(a.ID)
	listener, err := sock.Listen(r.socket(a), r.settings.Home.Prepare)
	if err != nil {
		r.doors[a.ID] = door{err: err}
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { listener.Serve(ctx, func(conn *net.UnixConn) { r.settings.Accept(ctx, conn, a.Principal()) }) })
	r.doors[a.ID] = door{close: func() { cancel(); serving.Wait() }}
}

func (r *Registry) shutDoor(id string) {
	if d := r.doors[id]; d.close != nil {
		d.close()
	}
	delete(r.doors, id)
}

// change stores the records as edit leaves them, or changes nothing. The caller holds mu.
func (r *Registry) change(edit func(map[string]Record)) error {
	if r.problem != nil {
		return r.problem
	}
	records := map[string]Record{}
	maps.Copy(records, *r.records.Load())
	edit(records)
	if err := home.Save(r.settings.Home.Path(storedFile), storedFormat, records); err != nil {
		return fmt.Errorf("storing the agents' records: %w; free some space on the disk", err)
	}
	r.records.Store(&records)
	r.settings.Changed()
	return nil
}

// Make makes an agent: its record, then its directory, then its credential, then its brief. If it is cut
// short, the same call again goes on from there.
func (r *Registry) Make(args proto.AgentArgs) (Record, error) {
	if err := proto.CheckName("agent", args.Name); err != nil {
		return Record{}, err
	} else if args.Name[0] == '.' || args.Name == "backfill" {
		return Record{}, proto.Errorf(proto.CodeInvalid, "an agent's name cannot start with a dot, or be backfill; choose another")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a, unfinished := r.Find(args.Name)
	if !unfinished {
		a = Record{ID: proto.NewID('e'), Name: args.Name, Created: r.settings.Now().Round(0)}
	}
	switch _, err := os.Lstat(r.Dir(a)); {
	case a.Briefed:
		return a, proto.Errorf(proto.CodeExists, "there is already an agent named %s; choose another name, or `purser agent rm %[1]s` first", a.Name)
	case unfinished:
	case err == nil:
		return a, proto.Errorf(proto.CodeExists, "%s is there already, and is not this agent's; move it away, or choose another name", r.Dir(a))
	case len(*r.records.Load()) >= maxAgents:
		return a, proto.Errorf(proto.CodeTooLarge, "this machine has its limit of %d agents; make room with `purser agent rm`", maxAgents)
	}
	a.Reference, a.Profile = args.Reference, args.Profile
	if err := r.change(func(all map[string]Record) { all[a.ID] = a }); err != nil {
		return a, err
	}
	err := os.MkdirAll(r.Dir(a), 0o700)
	if err == nil {
		r.mint(a)
		err = brief.Write(r.facts(a))
	}
	if err != nil {
		return a, fmt.Errorf("%s is not finished, and cannot start: %w; mend that, and run the same command again", a.Name, err)
	}
	a.Briefed = true
	return a, r.change(func(all map[string]Record) { all[a.ID] = a })
}

// Unready says why an agent may not start, or is nil.
func (r *Registry) Unready(a Record) error {
	switch info, err := os.Lstat(r.Dir(a)); {
	case !a.Briefed:
		return proto.Errorf(proto.CodeRefused, "%s has no brief yet, so it cannot start; run `purser agent new %[1]s --reference %s` again", a.Name, proto.Quote(a.Reference))
	case errors.Is(err, fs.ErrNotExist):
		return proto.Errorf(proto.CodeNotFound, "the directory of %s, %s, has been deleted, and is not made again; restore it, or `purser agent rm %[1]s` and make it anew", a.Name, r.Dir(a))
	case err != nil || !info.IsDir():
		return proto.Errorf(proto.CodeRefused, "%s is not a directory, and a link will not do; put the agent's own back", r.Dir(a))
	}
	return nil
}

var errRemoved = proto.Errorf(proto.CodeNotFound, "the agent has been removed; `purser agent ls` lists the others")

// Ready returns the facts and the credential of an agent that may start. It tries again to mint one that is missing.
func (r *Registry) Ready(id string) (*brief.Facts, string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, ok := r.Find(id)
	if !ok {
		return nil, "", errRemoved
	} else if err := r.Unready(a); err != nil {
		return nil, "", err
	}
	r.mint(a)
	return new(r.facts(a)), r.Credential(a), nil
}

func (r *Registry) edit(id string, edit func(*Record)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, ok := r.Find(id)
	if !ok {
		return errRemoved
	}
	edit(&a)
	return r.change(func(all map[string]Record) { all[id] = a })
}

// Started notes the pane or chat that an agent runs in.
func (r *Registry) Started(id, place string) error {
	return r.edit(id, func(a *Record) { a.Place = place })
}

// Claim makes a pane an agent's own. gone says which of the earlier ones can be forgotten, once there are very many.
func (r *Registry) Claim(id, pane string, gone func(pane string) bool) error {
	return r.edit(id, func(a *Record) {
		if a.Made = slices.Clone(a.Made); len(a.Made) >= maxMade {
			a.Made = append(slices.DeleteFunc(a.Made[:maxMade/2:maxMade/2], gone), a.Made[maxMade/2:]...)
		}
		a.Made = append(a.Made, pane)
	})
}

// Remove ends an agent's credential and forgets it. Its directory is left to Discard.
func (r *Registry) Remove(id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.change(func(all map[string]Record) { delete(all, id) }); err != nil {
		return err
	}
	r.shutDoor(id)
	return nil
}

// Discard deletes a removed agent's directory, or moves it aside. It returns where that was, or is.
func (r *Registry) Discard(a Record, keep bool) (string, error) {
	dir := r.Dir(a)
	if _, err := os.Lstat(dir); !keep || err != nil {
		return dir, os.RemoveAll(dir)
	}
	aside := filepath.Join(filepath.Dir(dir), ".removed-"+a.Name+"-"+a.ID)
	return aside, os.Rename(dir, aside)
}

// WriteRecords keeps an agent's two record files true, if it has a directory.
func (r *Registry) WriteRecords(a Record, pid int, panes []proto.Pane) error {
	if r.Unready(a) != nil {
		return nil
	}
	var lines strings.Builder
	for _, p := range panes {
		fmt.Fprintf(&lines, "%s\t%s\t%d\n", p.ID, p.Name, p.PID)
	}
	err, pidFile := brief.Replace(filepath.Join(r.Dir(a), brief.PanesFile), []byte(lines.String())), filepath.Join(r.Dir(a), brief.PIDFile)
	if pid != 0 {
		return errors.Join(err, brief.Replace(pidFile, fmt.Appendln(nil, pid)))
	}
	return errors.Join(err, os.RemoveAll(pidFile))
}
