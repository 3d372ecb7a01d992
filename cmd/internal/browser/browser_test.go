package browser

import (
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/purserhq/purser/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEachPieceIsTextThatFitsAMessage(t *testing.T) {
	const room = proto.MaxProductMessage - 1
	messages := []string{"", "+", strings.Repeat("x", room), strings.Repeat("x", room+1)}
	for lead := range 4 { // so that the cut falls at each byte of a character
		messages = append(messages, strings.Repeat(".", lead)+strings.Repeat("🙂", room/2))
	}
	for _, message := range messages {
		var pieces []string
		_ = sendPieces(func(piece string) error {
			if pieces = append(pieces, piece); len(piece) > proto.MaxProductMessage || !utf8.ValidString(piece) {
				t.Errorf("of %d bytes, a piece of %d would be refused", len(message), len(piece))
			}
			return nil
		}, message)
		join := func(limit int) ([]byte, error) {
			rest := pieces
			return joinPieces(func() (piece string, _ error) {
				if len(rest) == 0 {
					return "", io.EOF
				}
				piece, rest = rest[0], rest[1:]
				return piece, nil
			}, limit)
		}
		if joined, err := join(len(message)); string(joined) != message || err != nil {
			t.Errorf("%d bytes came back as %d: %v", len(message), len(joined), err)
		}
		if _, err := join(len(message) - 1); proto.CodeOf(err) != proto.CodeTooLarge {
			t.Errorf("%d bytes, one over the limit: %v", len(message), err)
		}
	}
}

func TestChromiumsFlagsSuitTheMachine(t *testing.T) {
	for _, c := range []struct {
		settings            Settings
		in                  surroundings
		headless, noSandbox bool
	}{
		{in: surroundings{display: true}},
		{in: surroundings{display: true, root: true}, noSandbox: true},
		{in: surroundings{}, headless: true},
		{settings: Settings{Headless: true}, in: surroundings{display: true}, headless: true},
	} {
		flags, err := chromiumFlags(c.settings, c.in)
		if err != nil || slices.Contains(flags, "--headless") != c.headless || slices.Contains(flags, "--no-sandbox") != c.noSandbox {
			t.Errorf("%+v: %q, %v", c, flags, err)
		}
	}
}

func TestEveryProfileHasAReceiptOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, profile := range []string{"work", strings.Repeat("x", 63) + "a", strings.Repeat("x", 63) + "b", strings.Repeat("𠀀", 56)} {
		name := productName(profile)
		if err := proto.CheckName("product", name); err != nil || seen[name] || len(name) > 200 {
			t.Errorf("%s has the receipt %s: %v", profile, name, err)
		}
		seen[name] = true
	}
}
