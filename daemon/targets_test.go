package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// targetCase is the refusal case of an operation on files, ports or a product.
type targetCase struct {
	// admits lists the capabilities that let a caller in, in a grant that reaches the target.
	admits string
	// listing says that whoever holds anything on the machine is let in, and shown only what they may see.
	listing bool
	// prepare makes the target, and returns a request for it.
	prepare func(*bench) (pane, args string, target access.Target)
}

// targetCases is filled in by the tests of each kind.
var targetCases = map[string]targetCase{}

func TestEveryOperationOnATargetAgainstEveryGrant(t *testing.T) {
	for op, c := range targetCases {
		t.Run(op, func(t *testing.T) {
			b := newBench(t)
			pane, args, target := c.prepare(b)
			kind, _ := target.Split()
			try := func(situation string, want proto.Code) {
				t.Helper()
				stream, err := b.relay("guest", op, pane, args)
				stream.Close()
				got := proto.Code("")
				if err != nil && (err.Code == proto.CodeDenied || err.Code == proto.CodeNotFound) {
					got = err.Code
				}
				if got != want {
					t.Errorf("%s: got %v, want the refusal %q", situation, err, want)
				}
			}
			for _, on := range []access.Target{target, target + "0", access.Target(kind + ":*"), access.Machine, access.AllPanes, "other:*"} {
				for caps := access.View; caps <= access.Operate; caps <<= 1 {
					b.grant(access.Grant{Caps: caps, On: on})
					holds := on.Check(caps) == nil
					reaches := holds && (on == target || on == access.Target(kind+":*") || on == access.Machine)
					want := proto.CodeNotFound
					switch {
					case c.listing && holds, reaches && slices.Contains(strings.Fields(c.admits), caps.String()):
						want = ""
					case c.listing || reaches:
						want = proto.CodeDenied
					}
					try(fmt.Sprint(caps, " on ", on), want)
				}
			}
			if !c.listing {
				caps, _ := access.ParseCaps(strings.Fields(c.admits)[0])
				b.grant(access.Grant{Caps: caps, On: target, Expires: time.Now().Add(-time.Second)})
				try("after expiry", proto.CodeNotFound)
				b.grant(access.Grant{Caps: caps, On: target})
				b.configure(func(c *Config) { c.Ceiling = access.View })
				if caps != access.View {
					try("under the ceiling view", proto.CodeDenied)
				}
				b.configure(func(c *Config) { c.Ceiling = 0 })
				try("under an empty ceiling", proto.CodeNotFound)
			}
		})
	}
}
