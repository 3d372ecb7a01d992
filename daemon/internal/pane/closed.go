package pane

import "github.com/purserhq/purser/daemon/internal/outlog"

// closedPanes is what the registry keeps of the panes that were closed.
type closedPanes struct{}

func (closedPanes) openClosed() {}

// retire disposes of a closed pane's files.
func (closedPanes) retire(p *Pane) { p.remove() }

// LogOf returns the log of the pane with that id, or nil.
func (r *Registry) LogOf(id string) *outlog.Log {
	if p := r.Find(id); p != nil {
		return p.log
	}
	return nil
}
