// Package source type-checks this module, for the tools that hold the docs and the golden lists to the code.
package source

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// Path is the module's.
const Path = "github.com/purserhq/purser"

// Module is the packages that are linked into purser, and every public one.
type Module struct {
	// Dir is the checkout.
	Dir string
	// Packages has each by its folder in the checkout.
	Packages map[string]*packages.Package
}

// Load reads the module that the working directory is in, as it is built for Linux.
func Load() (*Module, error) {
	// The first pass costs no compiling, and keeps the tools and the examples out of the second.
	listed, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports | packages.NeedModule}, Path+"/...")
	if err != nil {
		return nil, err
	} else if len(listed) == 0 || listed[0].Module == nil {
		return nil, errors.New("this is no checkout of " + Path)
	}
	wanted := map[string]bool{}
	var want func(path string)
	want = func(path string) {
		if i := slices.IndexFunc(listed, func(p *packages.Package) bool { return p.PkgPath == path }); i >= 0 && !wanted[path] {
			wanted[path] = true
			for imported := range listed[i].Imports {
				want(imported)
			}
		}
	}
	want(Path + "/cmd/internal/cli")
	for _, p := range listed {
		if Public(p.PkgPath) && p.Name != "main" {
			want(p.PkgPath)
		}
	}
	mode := packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo
	// With the flags of `make build`, the dependencies are compiled already.
	asBuilt := &packages.Config{Mode: mode, BuildFlags: []string{"-trimpath"}, Env: append(os.Environ(), "CGO_ENABLED=0")}
	loaded, err := packages.Load(asBuilt, slices.Collect(maps.Keys(wanted))...)
	m := &Module{Dir: listed[0].Module.Dir, Packages: map[string]*packages.Package{}}
	for _, p := range loaded {
		if m.Packages[strings.TrimPrefix(p.PkgPath, Path+"/")] = p; len(p.Errors) > 0 {
			return nil, fmt.Errorf("loading %s: %w", p.PkgPath, p.Errors[0])
		}
	}
	return m, err
}

// Public reports whether another module can import a package.
func Public(path string) bool { return !slices.Contains(strings.Split(path, "/"), "internal") }

// Inspect is [ast.Inspect] over all of a package.
func Inspect(p *packages.Package, visit func(ast.Node)) {
	for _, file := range p.Syntax {
		for n := range ast.Preorder(file) {
			visit(n)
		}
	}
}

// Text returns the value of an expression that is a constant string.
func Text(p *packages.Package, e ast.Expr) (string, bool) {
	if v := p.TypesInfo.Types[e].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v), true
	}
	return "", false
}

// Constants returns a package's constants of the named type, or with "" all of them.
func Constants(p *packages.Package, typeName string) (all []*types.Const) {
	for _, name := range p.Types.Scope().Names() {
		if c, ok := p.Types.Scope().Lookup(name).(*types.Const); ok {
			if named, ok := c.Type().(*types.Named); typeName == "" || ok && named.Obj().Name() == typeName {
				all = append(all, c)
			}
		}
	}
	return all
}

// Variables returns the environment variables that the code looks up by name, and every one of Purser's own that it names.
func (m *Module) Variables() []string {
	names, own := map[string]bool{}, regexp.MustCompile(`^PURSER_[A-Z_]+`)
	for _, p := range m.Packages {
		Inspect(p, func(n ast.Node) {
			switch n := n.(type) {
			case *ast.BasicLit:
				if text, _ := Text(p, n); own.MatchString(text) {
					names[own.FindString(text)] = true
				}
			case *ast.CallExpr:
				if fun := types.ExprString(n.Fun); fun == "os.Getenv" || fun == "os.LookupEnv" {
					if name, ok := Text(p, n.Args[0]); ok {
						names[name] = true
					}
				}
			}
		})
	}
	return slices.Sorted(maps.Keys(names))
}
