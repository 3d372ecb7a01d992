package service

import (
	"os"
	"path/filepath"
	"strings"
)

// packagedMark is in the units that a package installs. They are never replaced or removed here.
const packagedMark = "From Purser's package. Put changes in a drop-in, with `systemctl edit`."

// Packaged returns the systemd units of a package whose binary is at program: every user's pair, for
// their default home, and the system's for a team server. The pair that Write writes takes precedence.
func Packaged(program string) ([]File, error) {
	daemon := unit{"purser.service", "/usr/lib/systemd/user/purser.service", "daemon.service"}
	keeper := unit{"purser-keeper.service", "/usr/lib/systemd/user/purser-keeper.service", "keeper.service"}
	server := unit{"purser-server.service", "/usr/lib/systemd/system/purser-server.service", "server.service"}
	// The home is named, since the daemon of any other would look for a keeper's unit of another name.
	return render(strings.NewReplacer("{{mark}}", packagedMark, "{{keeper}}", keeper.name, "{{program}}", program,
		"{{environment}}", `Environment="PURSER_HOME=%h/.local/state/purser"`), daemon, keeper, server)
}

// enabledPackage returns the path of the package's unit for the daemon, if the user has enabled it and
// has no unit of their own by that name.
func (s *Service) enabledPackage() (path string, is bool) {
	if _, err := os.Lstat(s.daemon.path); err == nil || !s.wanted() {
		return "", false
	}
	path, _ = filepath.EvalSymlinks(s.wants) // a link to nothing enables nothing
	text, _ := ours(path)
	return path, strings.Contains(text, packagedMark)
}
