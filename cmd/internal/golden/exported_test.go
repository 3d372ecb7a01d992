package golden

import (
	"fmt"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/source"
)

// exported lists every Go name that another module can use. Parameters' names are left out, and so are
// the values of the constants that are meant to rise.
func exported(_ *testing.T, m *source.Module) (lines []string) {
	rises := regexp.MustCompile(`^Max|^Level$|Format$`)
	for dir, p := range m.Packages {
		for _, name := range p.Types.Scope().Names() {
			o := p.Types.Scope().Lookup(name)
			if !source.Public(dir) || !o.Exported() {
				continue
			}
			switch path := dir + "." + name; o := o.(type) {
			case *types.Const:
				if line := path + " const " + spell(o.Type()); rises.MatchString(name) {
					lines = append(lines, line)
				} else {
					lines = append(lines, line+" = "+o.Val().ExactString())
				}
			case *types.Var:
				lines = append(lines, path+" var "+spell(o.Type()))
			case *types.Func:
				lines = append(lines, path+" "+spell(o.Type()))
			case *types.TypeName:
				lines = append(lines, members(path, o.Type())...)
			}
		}
	}
	return lines
}

// members gives an interface one line, since one more method breaks whoever implements it.
func members(path string, t types.Type) (lines []string) {
	switch u := t.Underlying().(type) {
	case *types.Interface:
		var methods []string
		for m := range u.Methods() {
			methods = append(methods, m.Name()+strings.TrimPrefix(spell(m.Type()), "func"))
		}
		return []string{path + " type interface{" + strings.Join(methods, "; ") + "}"}
	case *types.Struct:
		lines = append(lines, path+" type struct")
		for f := range u.Fields() {
			if f.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s %s", path, f.Name(), map[bool]string{true: "embeds", false: "field"}[f.Embedded()], spell(f.Type())))
			}
		}
	default:
		lines = append(lines, path+" type "+spell(u))
	}
	onValue := types.NewMethodSet(t)
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if name := m.Obj().Name(); m.Obj().Exported() {
			receiver := map[bool]string{true: "method", false: "pointer method"}[onValue.Lookup(nil, name) != nil]
			lines = append(lines, path+"."+name+" "+receiver+strings.TrimPrefix(spell(m.Type()), "func"))
		}
	}
	return lines
}

func spell(t types.Type) string {
	return types.TypeString(unnamed(t), func(p *types.Package) string { return p.Name() })
}

// unnamed returns t without the names of parameters and results. A generic function keeps its type parameters.
func unnamed(t types.Type) types.Type {
	s, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	bare := func(tuple *types.Tuple) *types.Tuple {
		var all []*types.Var
		for v := range tuple.Variables() {
			all = append(all, types.NewParam(0, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(all...)
	}
	var params []*types.TypeParam
	for p := range s.TypeParams().TypeParams() {
		params = append(params, types.NewTypeParam(types.NewTypeName(0, nil, p.Obj().Name(), nil), p.Constraint()))
	}
	return types.NewSignatureType(nil, nil, params, bare(s.Params()), bare(s.Results()), s.Variadic())
}
