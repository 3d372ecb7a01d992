package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// TestImports holds the product's packages to the layering that docs/architecture.md describes.
func TestImports(t *testing.T) {
	t.Parallel()
	const module = "github.com/purserhq/purser/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}|{{join .Deps " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	mayImport := map[string][]string{
		"cmd": {"cmd", "assets", "tui", "daemon", "server", "proto"}, "proto": {"proto"}, "docs": {"proto"},
		"tui": {"tui", "proto"}, "daemon": {"daemon", "assets", "proto"}, "server": {"server", "assets", "proto"},
	}
	onlyIn := map[string]string{"github.com/coder/websocket": "proto/link", "github.com/hashicorp/yamux": "proto/link", "charm.land/": "tui", "github.com/ncruces/": "server"}
	// The keeper must stay small, and the access decision pure.
	mayDependOn := map[string][]string{
		"daemon/internal/keeper": {"golang.org/x/sys/", "github.com/creack/pty", module + "daemon/internal/sock", module + "proto/link/quick"},
		"proto/access":           {module + "proto/near"},
	}
	// Every command would pay for starting these.
	tooSlow := []string{"github.com/modelcontextprotocol/", "github.com/google/jsonschema-go", "github.com/gdamore/", "google.golang.org/protobuf/reflect", "encoding/gob", "runtime/metrics"}
	seen := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(line, "|")
		pkg := strings.TrimPrefix(fields[0], module)
		part, _, _ := strings.Cut(pkg, "/")
		for imported := range strings.FieldsSeq(fields[1]) {
			if ours, ok := strings.CutPrefix(imported, module); ok {
				if other, _, _ := strings.Cut(ours, "/"); !slices.Contains(mayImport[part], other) {
					t.Errorf("%s imports %s", pkg, ours)
				}
			}
			if imported == "github.com/coder/websocket" && (pkg == "cmd/internal/browser" || pkg == "cmd/purser") {
				continue // the browser's local address, and its tests, speak Chromium's protocol and not ours
			}
			for library, owner := range onlyIn {
				if strings.HasPrefix(imported, library) && !strings.HasPrefix(pkg, owner) || strings.HasSuffix(imported, "lipgloss/v2/compat") {
					t.Errorf("%s imports %s", pkg, imported)
				}
			}
			if pkg == "proto/access" && slices.Contains([]string{"os", "io", "net", "syscall"}, imported) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
		if pkg == "cmd/purser" {
			seen++
			for dep := range strings.FieldsSeq(fields[2]) {
				if slices.ContainsFunc(tooSlow, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
					t.Errorf("the binary links %s", dep)
				}
			}
		}
		if allowed, bounded := mayDependOn[pkg]; bounded {
			seen++
			for dep := range strings.FieldsSeq(fields[2]) {
				host, _, _ := strings.Cut(dep, "/")
				if strings.Contains(host, ".") && !slices.ContainsFunc(allowed, func(prefix string) bool { return strings.HasPrefix(dep, prefix) }) {
					t.Errorf("%s depends on %s", pkg, dep)
				}
			}
		}
	}
	if seen != len(mayDependOn)+1 {
		t.Errorf("only %d of the bounded packages were listed", seen)
	}
}
