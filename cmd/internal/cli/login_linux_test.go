package cli

import (
	"strings"
	"testing"
)

func TestLeavingALoginsCgroup(t *testing.T) {
	const ssh = "0::/user.slice/user-1000.slice/session-4.scope\n"
	for _, c := range []struct {
		cgroup           string
		lingers          bool
		wrapper, warning string
	}{
		{"0::/\n", false, "", ""},
		{"0::/system.slice/purser.service\n", false, "", ""},
		{ssh, false, "", "enable-linger"},
		{ssh, true, "/bin/systemd-run --user --scope", "failed"},
	} {
		wrapper, warning := loginPlan(c.cgroup, c.lingers, "/bin/systemd-run")
		if got := strings.Join(wrapper, " "); !strings.HasPrefix(got, c.wrapper) || (got == "") != (c.wrapper == "") ||
			!strings.Contains(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("%+v gave %q, %q", c, wrapper, warning)
		}
	}
}
