package joining

import (
	"testing"

	"github.com/purserhq/purser/proto"
)

func TestWhereATeamIsHosted(t *testing.T) {
	for _, c := range []struct {
		network    bool
		port, want string
	}{{false, "7433", proto.DefaultListen}, {true, " 7433", "0.0.0.0:7433"}, {false, "65536", ""}, {true, "", ""}} {
		if got, err := listenAddress(c.network, c.port); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}
