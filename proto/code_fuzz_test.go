package proto_test

import (
	"encoding/base32"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

// FuzzJoinCodeFields gives each input a sound checksum, which a fuzzer would not get past by itself.
func FuzzJoinCodeFields(f *testing.F) {
	for _, seed := range []string{"\x01s\x00\x08http://a", "\x00\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x81\x00s\x00\x00", "\x01s\x00\x01uextra"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		sealed := binary.BigEndian.AppendUint32(fields[:len(fields):len(fields)], crc32.ChecksumIEEE(fields))
		text := "purser1" + strings.ToLower(base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(sealed))
		if code, err := proto.ParseJoinCode(text); err == nil && code.String() != text {
			t.Fatalf("%q is a second spelling of %+v", text, code)
		} else if err != nil && proto.CodeOf(err) != proto.CodeInvalid {
			t.Fatalf("%q was refused with %v", text, err)
		}
	})
}
