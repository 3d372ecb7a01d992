package doctor

import (
	"context"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// maxSkew is where a clock starts to mislead. Grants do not depend on it, but the times in logs do.
const maxSkew = 30 * time.Second

func (e *exam) team(ctx context.Context) {
	const topic = "link"
	me, err := e.Client.Membership()
	if proto.CodeOf(err) == proto.CodeNoTeam || err == nil && me.Team == "" {
		e.sound(topic, "this machine is in no team")
		return
	} else if err != nil {
		e.fault(topic, err.Error(), "`purser context` lists your teams")
		return
	}
	var skew *time.Duration
	switch s := e.status; {
	case s != nil && s.Linked:
		skew = new(time.Duration(s.ServerAheadS * float64(time.Second)))
		e.sound(topic, "%s is linked to %s, %.3g ms away", s.Machine, s.Server, s.LatencyMS)
	case s != nil && s.Server != "":
		e.fault(topic, "it is down: "+s.LinkError, "check that "+s.Server+" is running and in reach; the daemon keeps trying")
	case me.MachineID != "":
		e.add(topic, proto.Fault, start+", and `purser service install` at every boot", "%s is offline to its team, since the daemon does not answer", me.Machine)
	default:
		e.sound(topic, "this machine is not enrolled, or has been removed; `purser invite --machine` prints a code that enrols it")
	}
	if me.Context != "" {
		if ahead, ok := e.server(ctx, me.Server.URL); ok && skew == nil {
			skew = &ahead
		}
	}
	if skew != nil {
		e.clock(*skew)
	}
}

func (e *exam) server(ctx context.Context, url string) (ahead time.Duration, ok bool) {
	const topic = "server"
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	machines, err := e.Client.Machines(ctx)
	if err == nil {
		ahead, err = e.Client.ServerAhead(ctx)
	}
	if err != nil {
		e.fault(topic, err.Error(), "check that "+url+" is running and in reach")
		return 0, false
	}
	e.sound(topic, "%s accepts this device", url)
	var others []string
	for _, m := range machines {
		if m.Online && m.Version != e.Version && (e.status == nil || m.ID != e.status.MachineID) {
			others = append(others, m.Name+" has "+m.Version)
		}
	}
	if len(others) > 0 {
		e.add("version", proto.Warning, "install one version everywhere, and run `purser daemon restart` there; an older one lacks newer commands", "%s", strings.Join(others, ", "))
	}
	return ahead, true
}

func (e *exam) clock(serverAhead time.Duration) {
	const topic = "clock"
	if serverAhead.Abs() < maxSkew {
		e.sound(topic, "within %s of the server's", proto.FormatDuration(maxSkew))
		return
	}
	side := "behind"
	if serverAhead < 0 {
		side = "ahead of"
	}
	e.add(topic, proto.Fault, "turn on time sync here and on the server, as with `timedatectl set-ntp true`",
		"it is %s %s the server's; grants still last as long as they should, but the times in logs disagree", proto.FormatDuration(serverAhead.Abs().Round(10*time.Second)), side)
}
