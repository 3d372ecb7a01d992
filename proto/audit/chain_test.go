package audit_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto/audit"
)

func chain(t *testing.T, from audit.Head, details ...string) (lines [][]byte, head audit.Head) {
	t.Helper()
	head = from
	for _, detail := range details {
		line, next, err := head.Append(audit.Entry{Time: time.Unix(1e9, 0), Event: audit.Refused, Who: "bob", Detail: detail})
		if err != nil || bytes.IndexByte(line, '\n') != len(line)-1 {
			t.Fatalf("%q, %v", line, err)
		}
		lines, head = append(lines, line), next
	}
	return lines, head
}

// firstBad returns the number of the line that verifying names, or 0.
func firstBad(text []byte, anchors ...audit.Head) int {
	v := audit.NewVerifier(anchors...)
	var err error
	for line := range bytes.Lines(text) {
		if err == nil {
			err = v.Line(line)
		}
	}
	if err == nil {
		err = v.End()
	}
	if fault, ok := errors.AsType[*audit.Fault](err); ok {
		return fault.Line
	}
	return 0
}

// The hash was worked out with sha256sum, from the format as the package describes it.
func TestTheFormatIsFixed(t *testing.T) {
	lines, _ := chain(t, audit.Head{}, "<é>")
	const want = `{"format":1,"seq":1,"time":"2001-09-09T01:46:40Z","event":"refuse","who":"bob","detail":"<é>","prev":"","hash":"872d5bce01375a63b540b0278e2469981829c0a29d0efd1f44aafed750c66f20"}` + "\n"
	if string(lines[0]) != want {
		t.Errorf("got %s", lines[0])
	}
	if _, _, err := (audit.Head{}).Append(audit.Entry{Detail: strings.Repeat("x", audit.MaxLine)}); err == nil {
		t.Error("a line past the limit was made")
	}
}

func TestAnyChangedByteNamesItsLine(t *testing.T) {
	lines, head := chain(t, audit.Head{}, "a", "two\nlines", `","hash":"forged"}`, "\xff", "e")
	if bad := firstBad(bytes.Join(lines, nil), head); bad != 0 {
		t.Fatalf("a sound log fails at line %d", bad)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for n, line := range lines {
		for at := range len(line) - 1 {
			changed := slices.Clone(lines)
			changed[n] = slices.Clone(line)
			changed[n][at] ^= 1 << random.IntN(8)
			if bad := firstBad(bytes.Join(changed, nil)); bad != n+1 {
				t.Fatalf("%q is line %d, and line %d was named", changed[n], n+1, bad)
			}
		}
	}
}

func TestForgedLinesShow(t *testing.T) {
	start, second := chain(t, audit.Head{}, "a", "b")
	rest, head := chain(t, second, "c", "d")
	forged, _ := chain(t, second, "innocent", "d")
	for _, c := range []struct {
		what    string
		lines   [][]byte
		anchors []audit.Head
		want    int
	}{
		{"one replaced, with a good hash of its own", [][]byte{start[0], start[1], forged[0], rest[1]}, nil, 4},
		{"swapped", [][]byte{start[0], start[1], rest[1], rest[0]}, nil, 3},
		{"repeated", [][]byte{start[0], start[1], start[1]}, nil, 3},
		{"rewritten to the end, with no anchor", slices.Concat(start, forged), nil, 0},
		{"rewritten to the end", slices.Concat(start, forged), []audit.Head{head, second}, 4},
		{"cut", start, []audit.Head{head}, 3},
	} {
		if got := firstBad(bytes.Join(c.lines, nil), c.anchors...); got != c.want {
			t.Errorf("%s: line %d was named, want %d", c.what, got, c.want)
		}
	}
}
