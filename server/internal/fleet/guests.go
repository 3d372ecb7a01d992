package fleet

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/team"
)

const maxBrowserStreams = 16

// AdmitGuest is Admit, for one of a guest's browsers and the machine that their grant is on.
func (f *Fleet) AdmitGuest(v team.Visit, browser string, cut func()) (*Pass, error) {
	p, mux, err := f.admitGuest(v, browser, cut)
	if err != nil {
		return nil, err
	}
	return p.open(mux, guestOffline(v.Grant.MachineName))
}

func (f *Fleet) admitGuest(v team.Visit, browser string, cut func()) (*Pass, *link.Mux, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	who, m := access.Principal{ID: v.Guest.ID, Name: v.Guest.Name, Device: browser, Guest: true, Watching: v.Watching}, f.machines[v.Grant.MachineID]
	if m == nil || !m.policy.Reaches(who, f.clock.Now()) {
		return nil, nil, proto.Errorf(proto.CodeAccessRevoked, "your access has just ended; ask whoever shared this")
	} else if err := f.roomFor(v, browser); err != nil {
		return nil, nil, err
	}
	if f.browsers[who.ID] == nil {
		f.browsers[who.ID] = quota{}
	}
	if !f.browsers[who.ID].take(browser, maxBrowserStreams) {
		return nil, nil, proto.Errorf(proto.CodeTooLarge, "a browser can have %d streams open; close some", maxBrowserStreams)
	}
	return f.issue(m, who, cut), m.link.mux, nil
}

// RoomFor says why a browser's stream would be refused now, although its grant is live.
func (f *Fleet) RoomFor(v team.Visit, browser string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.roomFor(v, browser)
}

func (f *Fleet) roomFor(v team.Visit, browser string) error {
	if m := f.machines[v.Grant.MachineID]; m == nil || !m.online {
		return guestOffline(v.Grant.MachineName)
	} else if open := f.browsers[v.Guest.ID]; open[browser] == 0 && len(open) >= proto.MaxBrowsers {
		return proto.Errorf(proto.CodeTooLarge, "this is open in %d browsers, which is its limit; wait for one to leave", proto.MaxBrowsers)
	}
	return nil
}

func guestOffline(name string) error {
	return proto.Errorf(proto.CodeUnreachable, "the machine %s is offline", name)
}

func (f *Fleet) releaseBrowser(who access.Principal) {
	if f.browsers[who.ID].release(who.Device); len(f.browsers[who.ID]) == 0 {
		delete(f.browsers, who.ID)
	}
}
