package golden

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/source"
)

// wire lists the JSON of every public type, and that of the keeper's and Claws's protocols.
func wire(_ *testing.T, m *source.Module) (lines []string) {
	for dir, p := range m.Packages {
		private := dir == "daemon/internal/keeper" || dir == "cmd/internal/claws"
		for _, name := range p.Types.Scope().Names() {
			o, ok := p.Types.Scope().Lookup(name).(*types.TypeName)
			if ok && (private || source.Public(dir) && o.Exported()) && tagged(o.Type()) {
				lines = append(lines, fields(p.Name+"."+name, o.Type())...)
			}
		}
	}
	for _, c := range source.Constants(m.Packages["daemon/internal/keeper"], "") {
		if name := c.Name(); strings.HasPrefix(name, "op") || strings.HasPrefix(name, "note") || name == "protocol" {
			lines = append(lines, "keeper."+name+" = "+c.Val().ExactString())
		}
	}
	return lines
}

// stored lists the JSON of the private types in packages that write files, by package, so that a type can be renamed.
func stored(_ *testing.T, m *source.Module) (lines []string) {
	others := []string{"daemon/internal/keeper", "daemon/internal/acp", "daemon/internal/native"} // a protocol, and others' formats
	for dir, p := range m.Packages {
		if !strings.HasPrefix(dir, "daemon") && dir != "proto/client" && dir != "cmd/internal/setup" || slices.Contains(others, dir) {
			continue
		}
		for _, name := range p.Types.Scope().Names() {
			if o, ok := p.Types.Scope().Lookup(name).(*types.TypeName); ok && tagged(o.Type()) && (!source.Public(dir) || !o.Exported()) {
				lines = append(lines, fields(dir+" ", o.Type())...)
			}
		}
	}
	return lines
}

func tagged(t types.Type) bool {
	s, ok := t.Underlying().(*types.Struct)
	for i := 0; ok && i < s.NumFields(); i++ {
		if _, has := reflect.StructTag(s.Tag(i)).Lookup("json"); has || s.Field(i).Embedded() && tagged(s.Field(i).Type()) {
			return true
		}
	}
	return false
}

// fields returns a line for each field of t's JSON, or one for t if it has none.
func fields(path string, t types.Type) (lines []string) {
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		return fields(path, u.Elem())
	case *types.Slice:
		return fields(path+"[]", u.Elem())
	case *types.Map:
		return fields(path+".*", u.Elem())
	case *types.Struct:
		var outer, promoted []string
		for i := range u.NumFields() {
			f := u.Field(i)
			name, options, _ := strings.Cut(reflect.StructTag(u.Tag(i)).Get("json"), ",")
			if f.Embedded() && name == "" {
				promoted = append(promoted, fields(path, f.Type())...)
				continue
			} else if name == "-" || !f.Exported() {
				continue
			} else if name == "" {
				name = f.Name()
			}
			kind, private := jsonType(f.Type())
			if strings.Contains(options, "omit") {
				kind = strings.TrimSuffix(kind, " or null") + ", optional"
			}
			if strings.Contains(options, "string") {
				kind += ", quoted"
			}
			outer, lines = append(outer, path+"."+name+" "), append(lines, path+"."+name+" "+kind)
			if private {
				lines = append(lines, fields(path+"."+name, f.Type())...)
			}
		}
		return append(lines, slices.DeleteFunc(promoted, func(line string) bool {
			return slices.ContainsFunc(outer, func(field string) bool { return strings.HasPrefix(line, field) })
		})...)
	}
	kind, _ := jsonType(t)
	return []string{path + " " + kind}
}

// jsonType names what t is in JSON. private says that it holds a struct with no public name, whose fields are listed in place.
func jsonType(t types.Type) (kind string, private bool) {
	named, _ := types.Unalias(t).(*types.Named)
	public := named != nil && named.Obj().Exported() && source.Public(named.Obj().Pkg().Path())
	for _, method := range []string{"MarshalJSON", "MarshalText"} {
		if own, _, _ := types.LookupFieldOrMethod(t, true, nil, method); own != nil && named != nil {
			return named.Obj().Pkg().Name() + "." + named.Obj().Name(), false
		}
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		kind, private = jsonType(u.Elem())
		return kind + " or null", private
	case *types.Slice:
		if types.Identical(u.Elem(), types.Typ[types.Byte]) {
			return "base64", false
		}
		kind, private = jsonType(u.Elem())
		return "[]" + kind, private
	case *types.Array:
		kind, private = jsonType(u.Elem())
		return "[]" + kind, private
	case *types.Map:
		kind, private = jsonType(u.Elem())
		return "map of " + kind, private
	case *types.Struct:
		if public {
			return named.Obj().Pkg().Name() + "." + named.Obj().Name(), false
		}
		return "object", true
	case *types.Basic:
		for flag, kind := range map[types.BasicInfo]string{types.IsBoolean: "boolean", types.IsInteger: "integer", types.IsFloat: "number", types.IsString: "string"} {
			if u.Info()&flag != 0 {
				return kind, false
			}
		}
	}
	return "any", false
}
