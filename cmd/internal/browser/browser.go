// Package browser is the browser product, and its caller. [Serve] runs Chromium with a profile and
// serves it behind the daemon; an [Endpoint] gives programs on another machine a DevTools address for it.
//
// Chromium is driven over a pipe, so it has no address for another user of its machine to find, or for
// a reply to give away.
package browser

import (
	"strings"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// Bounds on a DevTools message. Chromium quits if one to it is over 100 MiB.
const (
	maxCommand = 64 << 20
	maxAnswer  = 256 << 20
)

// Target returns a profile's target, if that is a profile's name. One is never a path.
func Target(profile string) (access.Target, error) {
	if err := proto.CheckName("profile", profile); err != nil {
		return "", err
	} else if profile[0] == '.' || profile == "serve" {
		return "", proto.Errorf(proto.CodeInvalid, "%q cannot name a profile; choose a name that does not start with a dot, and is not serve", profile)
	}
	return access.Target(proto.BrowserKind + ":" + profile), nil
}

// params are a stream's.
type params struct {
	// Page is the id of the one page to drive. Without it, the stream drives the browser.
	Page string `json:"page,omitempty"`
}

// A DevTools message can be larger than a product's, so it travels in pieces. Each begins with one of these.
const (
	morePieces = "+"
	lastPiece  = "."
)

func sendPieces(send func(string) error, message string) error {
	const room = proto.MaxProductMessage - len(morePieces)
	for len(message) > room {
		cut := room
		for cut > room-utf8.UTFMax && !utf8.RuneStart(message[cut]) { // each piece must be text by itself
			cut--
		}
		if err := send(morePieces + message[:cut]); err != nil {
			return err
		}
		message = message[cut:]
	}
	return send(lastPiece + message)
}

func joinPieces(receive func() (string, error), limit int) ([]byte, error) {
	for message := []byte(nil); ; {
		piece, err := receive()
		switch last := strings.HasPrefix(piece, lastPiece); {
		case err != nil:
			return nil, err
		case !last && !strings.HasPrefix(piece, morePieces):
			return nil, proto.Errorf(proto.CodeInvalid, "a message to a browser begins with %s, or with %s if more of it follows; put that first", lastPiece, morePieces)
		case len(message)+len(piece)-1 > limit:
			return nil, proto.Errorf(proto.CodeTooLarge, "a DevTools message is over the limit of %d MiB; send less at once", limit>>20)
		default:
			if message = append(message, piece[1:]...); last {
				return message, nil
			}
		}
	}
}
