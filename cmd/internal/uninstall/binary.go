package uninstall

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
)

// BinaryCommand returns the shell command that removes the binary at a path, with what was installed beside it.
func BinaryCommand(binary string) string {
	prefix := filepath.Dir(filepath.Dir(binary))
	listed, _ := os.ReadFile(filepath.Join(filepath.Dir(prefix), "var/lib/dpkg/info/purser.list")) // there is none without the package
	if filepath.Base(prefix) == "usr" && slices.Contains(strings.Fields(string(listed)), "/usr/bin/purser") {
		return "sudo apt remove purser"
	}
	share := filepath.Join(prefix, "share")
	if _, err := os.Stat(filepath.Join(share, "doc/purser/THIRD-PARTY")); err != nil {
		return "rm " + proto.Quote(binary)
	}
	return "rm -r " + proto.Quote(binary) + " " + proto.Quote(share) +
		"/{doc/purser,man/man1/purser.1,man/man1/purser-*.1,bash-completion/completions/purser,zsh/site-functions/_purser,fish/vendor_completions.d/purser.fish}"
}
