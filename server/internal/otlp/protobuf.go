package otlp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"
)

// The wire types.
const (
	varint = iota
	fixed64
	delimited
	fixed32 = 5
)

var errCut = errors.New("a field is cut short")

// fieldsByType has, for each message's type, its fields' indexes by their numbers.
var fieldsByType sync.Map

func fieldsOf(t reflect.Type) map[uint64]int {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(map[uint64]int)
	}
	fields := map[uint64]int{}
	for i := range t.NumField() {
		if number, err := strconv.ParseUint(t.Field(i).Tag.Get("pb"), 10, 8); err == nil {
			fields[number] = i
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

// next takes one field off data. Its value is number or, if it is delimited, contents.
func next(data []byte) (field, wire, number uint64, contents, rest []byte, err error) {
	key, n := binary.Uvarint(data)
	if n <= 0 || key>>3 == 0 {
		return 0, 0, 0, nil, nil, errors.New("a field has no number")
	}
	switch field, wire, data = key>>3, key&7, data[n:]; wire {
	case varint, delimited:
		if number, n = binary.Uvarint(data); n > 0 && wire == delimited {
			if number > uint64(len(data)-n) {
				return 0, 0, 0, nil, nil, errCut
			}
			contents, n = data[n:n+int(number)], n+int(number)
		}
	case fixed64:
		if n = 8; len(data) >= n {
			number = binary.LittleEndian.Uint64(data)
		}
	case fixed32:
		n = 4
	default:
		return 0, 0, 0, nil, nil, fmt.Errorf("field %d has the wire type %d", field, wire)
	}
	if n <= 0 || n > len(data) {
		return 0, 0, 0, nil, nil, errCut
	}
	return field, wire, number, contents, data[n:], nil
}

// unmarshal fills a message by its pb tags. Each message in a list takes one from room.
func unmarshal(data []byte, message reflect.Value, room *int) error {
	for fields := fieldsOf(message.Type()); len(data) > 0; {
		field, wire, number, contents, rest, err := next(data)
		index, known := fields[field]
		if data = rest; err != nil {
			return err
		} else if !known {
			continue
		}
		switch v := message.Field(index); {
		case v.Kind() == reflect.Slice && wire == delimited:
			if *room--; *room < 0 {
				return ErrTooMany
			}
			v.Grow(1)
			v.SetLen(v.Len() + 1)
			err = unmarshal(contents, v.Index(v.Len()-1), room)
		case v.Kind() == reflect.Struct && wire == delimited:
			err = unmarshal(contents, v, room)
		case v.Kind() == reflect.String && wire == delimited:
			v.SetString(string(contents))
		case v.Kind() == reflect.Float64 && wire == fixed64:
			v.SetFloat(math.Float64frombits(number))
		case v.Kind() == reflect.Int64 && wire <= fixed64:
			v.SetInt(int64(number))
		default:
			err = fmt.Errorf("field %d has the wrong type", field)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Status encodes a google.rpc.Status.
func Status(code int, message string) []byte {
	return append(binary.AppendUvarint([]byte{1<<3 + varint, byte(code), 2<<3 + delimited}, uint64(len(message))), message...)
}
