package faults

import (
	"fmt"
	"slices"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// typist is a teammate who attaches to a pane and types numbered lines.
type typist struct {
	who  *client.Client
	pane recorder
	// ended yields why the attachment did.
	view  *client.Attachment
	ended chan error
	count int
	// arrived holds the lines that the program is known to have read.
	arrived []string
}

func (r recorder) typist(who *client.Client) *typist {
	p := &typist{who: who, pane: r}
	p.attach()
	return p
}

func (p *typist) attach() {
	t := p.pane.m.t
	t.Helper()
	view, err := p.who.Attach(t.Context(), client.Ref(p.pane.Pane), proto.AttachArgs{Size: proto.Size{Cols: 80, Rows: 24}})
	check(t, err)
	ended := make(chan error, 1)
	p.view, p.ended = view, ended
	go func() { // ends with the test's context
		defer view.Close()
		for {
			if err := errOf(view.Next()); err != nil {
				ended <- err
				return
			}
			_ = view.Ack() // Next fails too
		}
	}()
}

// mutter types lines without waiting for them to arrive, and returns them.
func (p *typist) mutter(count int) (lines []string) {
	for range count {
		p.count++
		lines = append(lines, fmt.Sprint("line-", p.count))
		check(p.pane.m.t, p.view.Type([]byte(lines[len(lines)-1]+"\r")))
	}
	return lines
}

// say types lines, and fails unless the program reads each once, and nothing else.
func (p *typist) say(count int) {
	t := p.pane.m.t
	t.Helper()
	p.arrived = append(p.arrived, p.mutter(count)...)
	if got := p.pane.awaitLine(p.arrived[len(p.arrived)-1]); !slices.Equal(got, p.arrived) {
		t.Fatalf("%s read %q, and should have read %q", p.pane.Name, got, p.arrived)
	}
}

// awaitLoss waits until the attachment has been lost, in the way that a viewer reconnects after.
func (p *typist) awaitLoss() {
	t := p.pane.m.t
	t.Helper()
	fleettest.Until(t, "the attachment to end", func() (bool, any) { return len(p.ended) > 0, nil })
	if err := <-p.ended; proto.CodeOf(err) != proto.CodeUnreachable {
		t.Fatalf("the attachment ended with %v", err)
	}
}

func (r recorder) awaitNoViewer() {
	r.m.t.Helper()
	fleettest.Until(r.m.t, r.Name+" to have no viewer", func() (bool, any) {
		p := must(r.m.Pane(r.m.t.Context(), r.ID))
		return len(p.Viewers) == 0, p.Viewers
	})
}
