package client

import (
	standard "encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

// fill gives a value to every field that is within reach of v.
func fill(v reflect.Value, text string) {
	switch kind := v.Kind(); {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2031, 2, 3, 4, 5, 6, 789, time.UTC)))
	case kind == reflect.String:
		v.SetString(text)
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(-7)
	case v.CanUint():
		v.SetUint(7)
	case v.CanFloat():
		v.SetFloat(1.25e-7)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), text) // and the other stays zero
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, text)
		fill(value, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	}
}

func TestTheFleetsDecoderAgreesWithTheStandardOne(t *testing.T) {
	for _, text := range []string{"plain", "", "<\"\\\x1b\u2028é😀>", "\xff"} {
		var sent, got, want proto.FleetUpdate
		fill(reflect.ValueOf(&sent).Elem(), text)
		line, err := standard.Marshal(sent)
		if err != nil {
			t.Fatal(err)
		}
		line = append([]byte(`{"from_a_later_release":[{"a":null}],`), line[1:]...)
		if err := standard.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		err = json.Unmarshal(line, &got)
		clear(line) // as the next line overwrites it
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: %v\n got %+v\nwant %+v", text, err, got, want)
		}
	}
}
