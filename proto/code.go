package proto

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"strings"
	"unicode"
)

// JoinCode is what a person pastes to join: where the server is, how to know it, and a secret.
type JoinCode struct {
	Server Endpoint
	Secret string
}

// codePrefix carries the format's version. After it comes base32 of three fields, each behind its
// length as a varint (secret, pin, URL), and their CRC-32, which tells a typing slip from a refusal.
const codePrefix = "purser1"

const maxCode = 4096

func codeEncoding() *base32.Encoding { return base32.StdEncoding.WithPadding(base32.NoPadding) }

func (c JoinCode) String() string {
	pin, _ := hex.DecodeString(c.Server.Pin) // a bad pin becomes none, and then TLS refuses the server
	var b []byte
	for _, field := range []string{c.Secret, string(pin), c.Server.URL} {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	b = binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
	return codePrefix + strings.ToLower(codeEncoding().EncodeToString(b))
}

// ParseJoinCode reads a code, ignoring letter case and the spaces, quotes and line breaks that
// pasting adds.
func ParseJoinCode(s string) (JoinCode, error) {
	bad := Errorf(CodeInvalid, "that code is mistyped or cut short; copy all of it, starting at %q", codePrefix)
	if len(s) > maxCode {
		return JoinCode{}, bad
	}
	s = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
	body, ok := strings.CutPrefix(s, codePrefix)
	if n := len(codePrefix) - 1; len(s) > n && s[:n] == codePrefix[:n] && codePrefix[n] < s[n] && s[n] <= '9' {
		return JoinCode{}, Errorf(CodeInvalid, "that code has format %c, and this release reads up to %c; upgrade purser", s[n], codePrefix[n])
	}
	b, err := codeEncoding().DecodeString(strings.ToUpper(body))
	if !ok || err != nil || len(b) < crc32.Size {
		return JoinCode{}, bad
	}
	b, sum := b[:len(b)-crc32.Size], b[len(b)-crc32.Size:]
	if crc32.ChecksumIEEE(b) != binary.BigEndian.Uint32(sum) {
		return JoinCode{}, bad
	}
	var fields [3][]byte
	for i := range fields {
		size, n := binary.Uvarint(b)
		if n <= 0 || size > uint64(len(b)-n) {
			return JoinCode{}, bad
		}
		fields[i], b = b[n:n+int(size)], b[n+int(size):]
	}
	code := JoinCode{Secret: string(fields[0]), Server: Endpoint{Pin: hex.EncodeToString(fields[1]), URL: string(fields[2])}}
	if code.String() != s { // the last character has spare bits that the checksum does not cover
		return JoinCode{}, bad
	}
	return code, nil
}
