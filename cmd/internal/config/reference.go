package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// Setting describes a key of the file, from its field.
type Setting struct {
	// Table is empty for a key before any. A name that the user chooses is in capitals, in it and in Name.
	Table, Name string
	// Default is as it would be written, and empty if there is none.
	Type, Default string
	// Fields leads from the type file to its field, whose comment says what it means.
	Fields []string
}

// Key returns the table and the name, joined by a dot.
func (s Setting) Key() string { return strings.TrimPrefix(s.Table+"."+s.Name, ".") }

// Settings lists every key.
func Settings() []Setting { return settingsOf(Setting{}, reflect.ValueOf(defaultFile())) }

func settingsOf(table Setting, v reflect.Value) (all []Setting) {
	for field, value := range v.Fields() {
		s := Setting{Table: table.Key(), Name: field.Tag.Get("toml"), Fields: append(slices.Clone(table.Fields), field.Name)}
		if each := field.Tag.Get("each"); each != "" {
			s.Table, s.Name, value = s.Key(), each, reflect.Zero(field.Type.Elem())
		}
		if value.Kind() == reflect.Struct && !reflect.PointerTo(value.Type()).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
			all = append(all, settingsOf(s, value)...)
		} else {
			s.Type, s.Default = describe(value.Interface())
			all = append(all, s)
		}
	}
	return all
}

// describe returns the name of a value's type, and the value as it is written.
func describe(value any) (kind, written string) {
	switch v := value.(type) {
	case bool:
		return "boolean", strconv.FormatBool(v)
	case formatNumber:
		return "number", strconv.Itoa(format)
	case rows:
		return "number", strconv.Itoa(v.n)
	case count:
		return "count", strconv.Itoa(v.n)
	case pageLength:
		return "number", strconv.Itoa(v.n)
	case size:
		return "size", strconv.Quote(FormatSize(v.bytes))
	case outputSize:
		return "size", strconv.Quote(FormatSize(int64(v.bytes)))
	case age:
		if v.length == 0 {
			return "duration", ""
		}
		return "duration", strconv.Quote(proto.FormatDuration(v.length))
	case prefix:
		return "key", strconv.Quote(v.key.String())
	case background:
		return "text", strconv.Quote(cmp.Or(v.choice, "auto"))
	case glyphs:
		return "text", strconv.Quote(cmp.Or(v.choice, "auto"))
	case capabilities:
		return "list", fmt.Sprintf("%q", v.set().Names())
	case string, token:
		return "text", ""
	case address:
		return "URL", ""
	case []string, keyList:
		return "list", ""
	case map[string]string:
		return "table", ""
	case dollars, *dollars:
		return "number", ""
	}
	panic(fmt.Sprintf("a setting of type %T has no description", value)) // the code is at fault, not the input
}

// FormatSize writes a size as the file takes it.
func FormatSize(n int64) string {
	if n%(1<<20) == 0 {
		return fmt.Sprintf("%dMiB", n>>20)
	} else if n%(1<<10) == 0 {
		return fmt.Sprintf("%dKiB", n>>10)
	}
	return fmt.Sprintf("%dB", n)
}

// known names every key of a table, for an error.
func known() string {
	var text strings.Builder
	table := ""
	for _, s := range slices.DeleteFunc(Settings(), func(s Setting) bool { return s.Table == "" }) {
		if s.Table != table {
			table = s.Table
			text.WriteString("; [" + table + "] " + s.Name)
		} else {
			text.WriteString(", " + s.Name)
		}
	}
	return strings.TrimPrefix(text.String(), "; ")
}
