package native

import (
	"bytes"
	"slices"

	"github.com/segmentio/encoding/json"
)

// eachField passes on an object's fields in order, with where each value starts.
func eachField(object []byte, take func(name string, value json.RawMessage, at int)) error {
	const space = " \t\r\n"
	rest, ok := bytes.CutPrefix(bytes.TrimLeft(object, space), []byte("{"))
	for rest = bytes.TrimLeft(rest, space); ok && len(rest) > 0 && rest[0] != '}'; rest = bytes.TrimLeft(rest, ","+space) {
		var name string
		var value json.RawMessage
		var err error
		if rest, err = json.Parse(rest, &name, json.ZeroCopy); err != nil {
			return err
		}
		rest, ok = bytes.CutPrefix(rest, []byte(":"))
		rest = bytes.TrimLeft(rest, space)
		at := len(object) - len(rest)
		if rest, err = json.Parse(rest, &value, json.ZeroCopy); err != nil {
			return err
		}
		take(name, value, at)
	}
	if !ok || string(bytes.TrimRight(rest, space)) != "}" {
		return errBroken
	}
	return nil
}

// edit returns an object with the values that change returns anything for replaced, and every other byte as it was.
func edit(object []byte, change func(name string, value json.RawMessage) []byte) []byte {
	var edited []byte
	copied := 0
	if eachField(object, func(name string, value json.RawMessage, at int) {
		if to := change(name, value); to != nil {
			edited, copied = append(append(edited, object[copied:at]...), to...), at+len(value)
		}
	}) != nil || edited == nil {
		return object
	}
	return append(edited, object[copied:]...)
}

// withField returns an object that has a field, adding it if it has not.
func withField(object []byte, name string, value []byte) []byte {
	had := false
	object = edit(object, func(other string, _ json.RawMessage) []byte {
		if other != name {
			return nil
		}
		had = true
		return value
	})
	if had {
		return object
	}
	return slices.Concat(object[:1], encode(name), []byte(":"), value, []byte(","), object[1:])
}

func encode[T any](v T) []byte {
	data, _ := json.Append(nil, v, 0) // our own types, and JSON that has been read
	return data
}
