package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/tools/go/packages"

	"github.com/purserhq/purser/cmd/internal/source"
	"github.com/purserhq/purser/proto"
)

// code finds the value of the expression in a figure's comment.
type code struct {
	*source.Module
	tree *cobra.Command
}

func (c *code) value(expression string) (constant.Value, error) {
	e, err := parser.ParseExpr(expression)
	if err != nil {
		return nil, err
	} else if _, bare := e.(*ast.BasicLit); bare {
		return nil, errors.New("name a constant of the code")
	}
	return c.eval(e)
}

func (c *code) eval(e ast.Expr) (constant.Value, error) {
	switch e := e.(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0), nil
	case *ast.ParenExpr:
		return c.eval(e.X)
	case *ast.BinaryExpr:
		x, errX := c.eval(e.X)
		y, errY := c.eval(e.Y)
		if err := errors.Join(errX, errY); err != nil {
			return nil, err
		} else if e.Op == token.QUO && x.Kind() == constant.Int && y.Kind() == constant.Int {
			return constant.BinaryOp(x, token.QUO_ASSIGN, y), nil // as in Go
		}
		return constant.BinaryOp(x, e.Op, y), nil
	case *ast.SelectorExpr:
		return c.lookUp(strings.Split(types.ExprString(e), "."))
	case *ast.CallExpr:
		var args []string
		for _, arg := range e.Args {
			args = append(args, strings.Trim(types.ExprString(arg), `"`))
		}
		if name := types.ExprString(e.Fun); name == "flag" && len(args) == 2 {
			return c.flag(args[0], args[1])
		} else if name == "file" && len(args) == 2 {
			return c.inFile(args[0], args[1])
		}
	}
	return nil, errors.New(`write package.name, package.function.name, flag("command", "name") or file("path", "name")`)
}

// lookUp takes the end of a package's path, then perhaps a function, and then a name.
func (c *code) lookUp(parts []string) (constant.Value, error) {
	var found []constant.Value
	for dir, p := range c.Packages {
		for n := 1; n < len(parts); n++ {
			if !strings.HasSuffix("/"+dir, "/"+strings.Join(parts[:n], "/")) {
				continue
			} else if o, ok := p.Types.Scope().Lookup(parts[n]).(*types.Const); ok && n == len(parts)-1 {
				found = append(found, o.Val())
			} else if n == len(parts)-2 {
				found = append(found, inFunction(p, parts[n], parts[n+1])...)
			}
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%d constants have the name %s", len(found), strings.Join(parts, "."))
	}
	return found[0], nil
}

// inFunction finds a local constant, or a field that a literal sets to a constant or to a list, which counts as its length.
func inFunction(p *packages.Package, function, name string) (found []constant.Value) {
	source.Inspect(p, func(n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); !ok || f.Name.Name != function {
			return
		}
		for n := range ast.Preorder(n) {
			switch n := n.(type) {
			case *ast.Ident:
				if o, ok := p.TypesInfo.Defs[n].(*types.Const); ok && n.Name == name {
					found = append(found, o.Val())
				}
			case *ast.KeyValueExpr:
				if types.ExprString(n.Key) != name {
					continue
				} else if v := p.TypesInfo.Types[n.Value].Value; v != nil {
					found = append(found, v)
				} else if list, ok := n.Value.(*ast.CompositeLit); ok {
					found = append(found, constant.MakeInt64(int64(len(list.Elts))))
				}
			}
		}
	})
	return found
}

func (c *code) flag(command, name string) (constant.Value, error) {
	cmd, _, err := c.tree.Find(strings.Fields(command))
	if err != nil || cmd.Flag(name) == nil {
		return nil, fmt.Errorf("`purser %s` has no --%s", command, name)
	} else if n, err := strconv.ParseInt(cmd.Flag(name).DefValue, 10, 64); err == nil {
		return constant.MakeInt64(n), nil
	}
	length, err := proto.ParseDuration(cmd.Flag(name).DefValue)
	return constant.MakeInt64(int64(length)), err
}

// inFile reads `name = number` from what is not type-checked: JavaScript, and Go for another system.
func (c *code) inFile(path, name string) (constant.Value, error) {
	text, err := os.ReadFile(filepath.Join(c.Dir, path))
	if err != nil {
		return nil, err
	}
	found := regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+` += (\d[\d_ <*]*)`).FindAllSubmatch(text, -1)
	if len(found) != 1 {
		return nil, fmt.Errorf("%s sets %s to a number %d times", path, name, len(found))
	}
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, string(found[0][1]))
	return result.Value, err
}
