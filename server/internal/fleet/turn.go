package fleet

import (
	"context"
	"encoding/json"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// Turn takes a workplace's turn to a session's machine, if whoever bound it still keeps that. The server writes
// the request, so the workplace can ask for nothing else.
func (f *Fleet) Turn(ctx context.Context, machineID string, who access.Principal, args proto.TurnArgs) (turned proto.Turned, err error) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	var pass *Pass
	f.mu.Lock()
	switch m := f.machines[machineID]; {
	case m == nil || m.CustodianID != who.ID:
		err = proto.Errorf(proto.CodeRefused, "the session's machine has left the team or changed hands, so it can only be read; its custodian can continue it as a new one")
	case !m.online:
		err = offline(m.Name, who)
	case !f.streams.take(who.ID, maxStreams):
		err = proto.Errorf(proto.CodeRateLimited, "too many turns are on their way; try again soon")
	default:
		pass = f.issue(m, who, cut)
	}
	if f.mu.Unlock(); err != nil {
		return turned, err
	} else if pass, err = pass.open(); err != nil {
		return turned, err
	}
	defer pass.Close()
	defer context.AfterFunc(ctx, func() { pass.Stream.Close() })()
	var reply proto.Reply
	stream := link.NewStream(pass.Stream)
	request := proto.Request{Op: proto.OpSessionTurn, Protocol: proto.Level}
	request.Args, _ = json.Marshal(args) // strings
	if len(request.Args) > proto.MaxRequest/2 || len(args.Text) > proto.MaxPrompt {
		return turned, proto.Errorf(proto.CodeTooLarge, "a turn can have %d KiB; shorten it", proto.MaxPrompt>>10)
	} else if stream.WriteLine(request) != nil || stream.ReadLine(&reply, proto.MaxRequest) != nil {
		return turned, proto.Errorf(proto.CodeUnreachable, "the session's machine did not answer, and may have had the turn; send it again with the same key")
	} else if reply.Error != nil {
		return turned, proto.Errorf(reply.Error.Code, "%s", proto.Clean(reply.Error.Message, proto.MaxAlert))
	}
	_ = json.Unmarshal(reply.Result, &turned) // it was taken, whatever it says of how
	return proto.Turned{Via: proto.Clean(turned.Via, proto.MaxName)}, nil
}
