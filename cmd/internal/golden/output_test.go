package golden

import (
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/purserhq/purser/cmd/internal/cli"
	"github.com/purserhq/purser/cmd/internal/source"
)

// output lists the JSON that each command prints. It finds where the command is made by its summary,
// and follows the code from there to each value that is handed over to be encoded.
func output(t *testing.T, m *source.Module) (lines []string) {
	c := newCode(m.Packages["cmd/internal/cli"])
	reached := map[ast.Expr]bool{}
	for _, cmd := range everyCommand(cli.Tree()) {
		short := cmd.Short
		if cmd.Hidden && cmd.Name() == "ls" { // it is the bare command again
			short = cmd.Parent().Short
		}
		makers := c.makers[short]
		if len(makers) == 0 && !strings.HasPrefix(cmd.CommandPath(), "purser completion") && cmd.Name() != "help" {
			t.Errorf("the summary of `%s` is not a constant, so what it prints cannot be found", cmd.CommandPath())
		}
		seen := map[types.Object]bool{}
		for _, maker := range makers {
			c.follow(maker, seen, func(value ast.Expr) {
				reached[value] = true
				lines = append(lines, fields(cmd.CommandPath()+": ", c.TypesInfo.TypeOf(value))...)
			})
		}
	}
	for object, body := range c.bodies {
		if object.Name() != "Main" { // which prints a proto.Failure for any command
			c.follow(body, map[types.Object]bool{}, func(value ast.Expr) {
				if !reached[value] {
					reached[value] = true
					t.Errorf("%s: no command is known to print this", c.Fset.Position(value.Pos()))
				}
			})
		}
	}
	return lines
}

type code struct {
	*packages.Package
	// bodies has each function, and each variable that is defined as one.
	bodies map[types.Object]ast.Node
	// makers has, for each string, the calls around it that make a command, or else the functions that it is in.
	makers map[string][]ast.Node
}

func newCode(p *packages.Package) code {
	c := code{p, map[types.Object]ast.Node{}, map[string][]ast.Node{}}
	for _, file := range p.Syntax {
		ast.PreorderStack(file, nil, func(n ast.Node, stack []ast.Node) bool {
			switch n := n.(type) {
			case *ast.FuncDecl:
				c.bodies[p.TypesInfo.Defs[n.Name]] = n
			case *ast.AssignStmt:
				for i, value := range n.Rhs {
					if name, ok := n.Lhs[i].(*ast.Ident); ok && p.TypesInfo.Defs[name] != nil {
						if _, ok := p.TypesInfo.Defs[name].Type().Underlying().(*types.Signature); ok {
							c.bodies[p.TypesInfo.Defs[name]] = value
						}
					}
				}
			case ast.Expr:
				if text, ok := source.Text(p, n); ok && len(stack) > 1 {
					maker := stack[1]
					if call, ok := stack[len(stack)-1].(*ast.CallExpr); ok && strings.HasSuffix(p.TypesInfo.TypeOf(call).String(), "cobra.Command") {
						maker = call
					}
					c.makers[text] = append(c.makers[text], maker)
				}
			}
			return true
		})
	}
	return c
}

// follow passes encoded each value of a known type that from, or a function that it names, passes to
// encoding/json, or to a parameter of this package that takes anything.
func (c code) follow(from ast.Node, seen map[types.Object]bool, encoded func(ast.Expr)) {
	for n := range ast.Preorder(from) {
		switch n := n.(type) {
		case *ast.Ident:
			object := c.TypesInfo.Uses[n]
			if f, ok := object.(*types.Func); ok {
				object = f.Origin()
			}
			if body := c.bodies[object]; body != nil && !seen[object] {
				seen[object] = true
				c.follow(body, seen, encoded)
			}
		case *ast.CallExpr:
			callee, _ := typeutil.Callee(c.TypesInfo, n).(*types.Func)
			if callee == nil || callee.Pkg() != c.Types && callee.FullName() != "encoding/json.Marshal" && callee.FullName() != "(*encoding/json.Encoder).Encode" {
				continue
			}
			params := callee.Origin().Signature().Params()
			for i, arg := range n.Args[:min(len(n.Args), params.Len())] {
				variadic := callee.Signature().Variadic() && i == params.Len()-1
				if given := c.TypesInfo.Types[arg]; !variadic && anything(params.At(i).Type()) && !anything(given.Type) && !given.IsNil() {
					if _, several := given.Type.(*types.Tuple); !several {
						encoded(arg)
					}
				}
			}
		}
	}
}

// anything reports whether t is any, a type parameter without constraint, or a list of them.
func anything(t types.Type) bool {
	if list, ok := t.(*types.Slice); ok {
		t = list.Elem()
	}
	i, ok := t.Underlying().(*types.Interface)
	return ok && i.Empty()
}
