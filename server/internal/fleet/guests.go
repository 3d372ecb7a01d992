package fleet

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/team"
)

const maxBrowserStreams = 16

var errJustEnded = proto.Errorf(proto.CodeAccessRevoked, "your access has just ended; ask whoever shared this")

func guest(v team.Visit, browser string) access.Principal {
	return access.Principal{ID: v.Guest.ID, Name: v.Guest.Name, Device: browser, Guest: true, Watching: v.Watching}
}

// AdmitGuest is Admit, for one of a guest's browsers and the machine that their grant is on.
func (f *Fleet) AdmitGuest(v team.Visit, browser string, cut func()) (*Pass, error) {
	p, err := f.admitGuest(guest(v, browser), v.Grant.MachineID, cut)
	if err != nil {
		return nil, err
	}
	return p.open()
}

func (f *Fleet) admitGuest(who access.Principal, machineID string, cut func()) (*Pass, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.machines[machineID]
	if m == nil || !m.policy.Reaches(who, f.clock.Now()) {
		return nil, errJustEnded
	} else if !m.online {
		return nil, offline(m.Name, who)
	} else if err := f.takeBrowser(who); err != nil {
		return nil, err
	}
	return f.issue(m, who, cut), nil
}

// RoomFor says why a browser's stream would be refused now, although its grant is live.
func (f *Fleet) RoomFor(v team.Visit, browser string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	who := guest(v, browser)
	if m := f.machines[v.Grant.MachineID]; m == nil || !m.online {
		return offline(v.Grant.MachineName, who)
	}
	return f.roomFor(who)
}

func (f *Fleet) roomFor(who access.Principal) error {
	if open := f.browsers[who.ID]; open[who.Device] == 0 && len(open) >= proto.MaxBrowsers {
		return proto.Errorf(proto.CodeTooLarge, "this is open in %d browsers, which is its limit; wait for one to leave", proto.MaxBrowsers)
	}
	return nil
}

func (f *Fleet) takeBrowser(who access.Principal) error {
	if err := f.roomFor(who); err != nil {
		return err
	}
	if f.browsers[who.ID] == nil {
		f.browsers[who.ID] = quota{}
	}
	if !f.browsers[who.ID].take(who.Device, maxBrowserStreams) {
		return proto.Errorf(proto.CodeTooLarge, "a browser can have %d streams open; close some", maxBrowserStreams)
	}
	return nil
}

func (f *Fleet) releaseBrowser(who access.Principal) {
	if f.browsers[who.ID].release(who.Device); len(f.browsers[who.ID]) == 0 {
		delete(f.browsers, who.ID)
	}
}
