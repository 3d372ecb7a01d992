package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os/user"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
)

const (
	// requestTimeout is how long a caller has to say what it wants, and partingTimeout how long it
	// has to take the last words of a stream that has ended.
	requestTimeout = 10 * time.Second
	partingTimeout = time.Second
	// policyTimeout is how long a relayed stream waits for the policy that admitted it.
	policyTimeout = 5 * time.Second
)

var localName = sync.OnceValue(func() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return "local"
})

// serveLocal is the door of the daemon's socket: whoever can open it is the machine's custodian.
func (d *Daemon) serveLocal(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	d.serve(ctx, conn, link.NewStream(conn), access.Principal{Local: true})
}

// serveRelayed is the door of the link: the server says who is calling, and the gate what they may do.
func (d *Daemon) serveRelayed(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	stream := link.NewStream(conn)
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout)) // a closed connection fails the read
	var opening proto.Opening
	if stream.ReadLine(&opening, proto.MaxRequest) != nil {
		return
	}
	wait, cancel := context.WithTimeout(ctx, policyTimeout)
	d.gate.Until(wait, func() bool { return d.gate.Has(opening.Version) }) // without it, the policy that the gate has decides
	cancel()
	word := func(s string) string { return proto.Clean(s, 4*proto.MaxName) }
	who := opening.Caller
	d.serve(ctx, conn, stream, access.Principal{ID: word(who.ID), Name: word(who.Name), Device: word(who.Device), Guest: who.Guest, Watching: who.Watching, Delegate: who.Delegate})
}

// request is a proto.Request, with the line that it came in.
type request struct {
	proto.Request
	raw []byte
}

func (r *request) UnmarshalJSON(line []byte) error {
	r.raw = bytes.Clone(line)
	return json.Unmarshal(line, &r.Request)
}

// call is one request being served.
type call struct {
	*link.Stream
	d       *Daemon
	who     access.Principal
	op      operation
	request request
	// pane or chat is the target, for an operation on one.
	pane *pane.Pane
	chat *chat.Chat
	// target is what the capability is checked against, and verdict the answer that let the call in.
	target  access.Target
	verdict access.Decision
	aim     aim
	// restsOn is the id of the grant that last let it go on.
	restsOn atomic.Pointer[string]
	// cancel ends the call, with the reason that the caller is given.
	cancel  context.CancelCauseFunc
	helpers sync.WaitGroup
	// refused says that a refusal of its second path is in the audit log.
	replied, refused bool
}

func (d *Daemon) serve(ctx context.Context, conn net.Conn, stream *link.Stream, who access.Principal) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{Stream: stream, d: d, who: who, cancel: cancel}
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout)) // a closed connection fails the read
	unblock := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(partingTimeout)) })
	err := stream.ReadLine(&c.request, proto.MaxRequest)
	unread := proto.CodeOf(err) == proto.CodeTooLarge
	if err == nil {
		_ = conn.SetReadDeadline(time.Time{})
		err = c.run(ctx)
	}
	switch _ = conn.SetDeadline(time.Now().Add(partingTimeout)); { // a caller who has gone needs no last words
	case !c.replied:
		_ = c.WriteLine(proto.Reply{Protocol: proto.Level, Error: proto.AsError(err)})
	case err != nil:
		_ = c.WriteJSON(proto.FrameEnd, proto.AsError(err))
	}
	if unread { // let the caller finish writing, so that it gets to read the refusal
		_, _ = io.Copy(io.Discard, conn)
	}
	unblock()
	cancel(nil)
	conn.Close()
	c.helpers.Wait()
}

// run is the one gate before all dispatch.
func (c *call) run(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.d.settings.Log.Error("an operation failed", "op", c.request.Op, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the daemon failed to serve %s; its log, %s, says why", c.request.Op, logFile)
		}
	}()
	changed := c.d.gate.Next()
	if err = c.route(); err == nil {
		c.verdict, err = c.admit()
	}
	if err = c.passDoor(err); err != nil {
		return err
	}
	if c.restsOn.Store(&c.verdict.Grant); !c.who.Local {
		c.onPolicy(ctx, changed, func() {
			if err := c.stillAdmitted(); err != nil {
				c.cancel(err)
			}
		})
	}
	if err = c.op.serve(c, ctx); c.refusedLate(err) {
		c.recordAdmission(err)
	}
	return c.fromAfar(err)
}

// refusedLate reports whether an admitted call was stopped after all, so that its admission alone would mislead
// a reader of the audit log.
func (c *call) refusedLate(err error) bool {
	code := proto.CodeOf(err)
	kind, _ := c.target.Split()
	guarded := code == proto.CodeDenied || code == proto.CodeRefused || code == proto.CodeFailed && c.op.need == access.Files
	return code == proto.CodeSuspended || c.chat != nil && code == proto.CodeDenied || kind == access.KindRoot && guarded && !c.refused
}

// fromAfar has the commands that an error suggests name the pane with its machine, if the caller is on another.
func (c *call) fromAfar(err error) error {
	ours, ok := errors.AsType[*proto.Error](err)
	if !ok || c.who.Local || c.who.Agent || c.pane == nil {
		return err
	}
	message, name := ours.Message, c.pane.Info().Name
	for _, verb := range [...]string{"wait", "send", "screen", "read", "respawn", "signal", "close"} {
		command := "`purser " + verb + " "
		message = strings.ReplaceAll(message, command+name, command+c.d.team.identity().name+"/"+name)
	}
	return &proto.Error{Code: ours.Code, Message: message}
}

// route finds the request's operation and target.
func (c *call) route() error {
	var known bool
	if c.op, known = findOperation(c.request.Op); !known {
		return c.unknownOperation()
	}
	switch c.op.scope {
	case onTarget:
		var err error
		c.aim, err = c.op.aim(c)
		c.target = c.aim.target
		return err
	case onPane, onOwnPane:
		c.pane = c.d.panes.Find(c.request.Pane)
	case onLog:
		c.pane = c.d.findLog(c.who, c.request.Pane)
	case onChat, onTranscript:
		if c.chat = c.d.chats.Find(c.request.Chat); c.chat == nil && c.op.scope == onTranscript {
			c.chat = c.d.chats.FindClosed(c.request.Chat)
		}
	}
	if c.target = access.Machine; c.pane != nil {
		c.target = access.Pane(c.pane.ID)
	} else if c.chat != nil {
		c.target = c.chat.Target()
	}
	if strings.HasPrefix(c.op.name, "chat.") {
		return c.checkTrusted()
	}
	return nil
}

func (c *call) unknownOperation() error {
	if c.request.Protocol > proto.Level {
		return proto.Errorf(proto.CodeProtocol, "this client speaks protocol %d and the daemon (%s) only %d, which has no %.40q; run `purser daemon restart` there, which keeps the panes",
			c.request.Protocol, c.d.settings.Version, proto.Level, c.request.Op)
	}
	return proto.Errorf(proto.CodeInvalid, "%.40q is not an operation; name one in \"op\", such as %s", c.request.Op, proto.OpList)
}

// onPolicy calls react whenever the gate's answers may have changed, until ctx ends. changed is the
// gate's Next from before the answers that the caller has acted on, so that no change is missed.
func (c *call) onPolicy(ctx context.Context, changed <-chan struct{}, react func()) {
	c.helpers.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-changed:
				changed = c.d.gate.Next()
				react()
			}
		}
	})
}

// args decodes the request's arguments.
func (c *call) args(v any) error {
	if len(c.request.Args) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.request.Args, v); err != nil {
		return proto.Errorf(proto.CodeInvalid, "the arguments of %s are malformed: %v", c.op.name, err)
	}
	return nil
}

// reply sends the result, after asking again whether the caller may have it.
func (c *call) reply(result any) error {
	if err := c.stillAdmitted(); err != nil {
		return err
	}
	c.replied = true
	return c.WriteLine(struct { // a proto.Reply, without encoding the result twice
		Protocol int `json:"protocol"`
		Result   any `json:"result"`
	}{proto.Level, result})
}

// item sends the next item of a stream, likewise.
func (c *call) item(v any) error {
	if err := c.stillAdmitted(); err != nil {
		return err
	}
	return c.WriteJSON(proto.FrameItem, v)
}

// listen passes the caller's frames to take from now on, and ends the call when the caller goes.
func (c *call) listen(take func(proto.FrameKind, []byte) error) {
	c.helpers.Go(func() {
		for {
			kind, payload, err := c.ReadFrame(proto.MaxRequest)
			if err == nil && take != nil {
				err = take(kind, payload)
			}
			if err != nil {
				c.cancel(err)
				return
			}
		}
	})
}

// name is what others see the caller as.
func (d *Daemon) name(who access.Principal) string {
	if who.Local {
		return d.team.identity().custodian
	}
	return who.Name
}

// caller is how a pane knows this call.
func (c *call) caller() *pane.Caller {
	typed := c.entry(audit.Typed)
	caller := &pane.Caller{
		Name: c.d.name(c.who), Person: c.who.ID, Local: c.who.Local, Guest: c.who.Guest,
		Typed:  func(bytes int) { c.d.audit.Count(&typed, bytes) },
		Rights: c.rightsOn(c.target),
	}
	if c.d.gate.Owns(c.who) {
		caller.Person = pane.Custodian
	}
	return caller
}

func (c *call) rightsOn(target access.Target) func() pane.Rights {
	return func() pane.Rights {
		held, floor := c.d.gate.Rights(c.who, target)
		return pane.Rights{Caps: held, Floor: floor}
	}
}

func (c *call) floor() int64 {
	_, floor := c.d.gate.Rights(c.who, c.target)
	return floor
}
