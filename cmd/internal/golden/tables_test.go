package golden

import (
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/purserhq/purser/cmd/internal/source"
)

// rows returns the parts of each literal or call that makes a value of a package's type.
func rows(p *packages.Package, typeName string) (all [][]ast.Expr) {
	want := p.Types.Scope().Lookup(typeName).Type()
	source.Inspect(p, func(n ast.Node) {
		var parts []ast.Expr
		switch n := n.(type) {
		case *ast.CompositeLit:
			parts = slices.Clone(n.Elts)
		case *ast.CallExpr:
			parts = slices.Clone(n.Args)
		}
		if e, _ := n.(ast.Expr); len(parts) > 0 && p.TypesInfo.TypeOf(e) == want {
			for i, part := range parts {
				if pair, ok := part.(*ast.KeyValueExpr); ok {
					parts[i] = pair.Value
				}
			}
			all = append(all, parts)
		}
	})
	return all
}

func operations(_ *testing.T, m *source.Module) (lines []string) {
	p := m.Packages["daemon"]
	for _, row := range rows(p, "operation") {
		name, ok := source.Text(p, row[0])
		for _, part := range row {
			if need, is := part.(*ast.SelectorExpr); ok && is && types.ExprString(need.X) == "access" {
				lines = append(lines, name+" needs "+strings.ToLower(need.Sel.Name))
			}
		}
	}
	return lines
}

func routes(t *testing.T, m *source.Module) (lines []string) {
	p := m.Packages["server"]
	for _, row := range rows(p, "route") {
		var words []string
		for _, part := range row {
			if text, ok := source.Text(p, part); ok {
				words = append(words, text)
			}
		}
		if len(row) < 4 { // it names a route, and serves none
			continue
		} else if len(words) != 3 {
			t.Fatalf("%s: a route's method, path and credential must be constants", p.Fset.Position(row[0].Pos()))
		}
		lines = append(lines, words[1]+" "+words[0]+" needs "+words[2])
	}
	source.Inspect(p, func(n ast.Node) {
		if call, ok := n.(*ast.CallExpr); ok && strings.HasSuffix(types.ExprString(call.Fun), ".HandleFunc") {
			pattern, _ := source.Text(p, call.Args[0])
			method, path, _ := strings.Cut(pattern, " ")
			lines = append(lines, path+" "+method+" on a listener of its own")
		}
	})
	return lines
}

// metrics lists the names of the server's, each of which the manual must explain.
func metrics(t *testing.T, m *source.Module) (lines []string) {
	page, err := os.ReadFile(filepath.Join(m.Dir, "docs", "deploy.md"))
	if err != nil {
		t.Fatal(err)
	}
	p, name := m.Packages["server"], regexp.MustCompile(`^(purser|go)_[a-z_]+`)
	source.Inspect(p, func(n ast.Node) {
		if literal, ok := n.(*ast.BasicLit); ok {
			text, _ := source.Text(p, literal)
			lines = append(lines, name.FindAllString(text, 1)...)
		}
	})
	for _, metric := range lines {
		if !strings.Contains(string(page), "`"+metric+"`") {
			t.Errorf("docs/deploy.md lacks %s", metric)
		}
	}
	return lines
}
