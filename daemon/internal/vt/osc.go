package vt

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

const (
	maxTitles = 10
	// maxCommand bounds every string but a copy to the clipboard.
	maxCommand = 16 << 10
)

func (t *Terminal) str(kind byte, data []byte, bel bool) {
	t.joining = false
	command, rest, _ := strings.Cut(string(data), ";")
	end := "\x1b\\"
	if bel {
		end = "\a"
	}
	switch {
	case kind == ']' && command == "52":
		t.copyToClipboard(rest)
	case len(data) > maxCommand:
	case kind == 'P':
		t.deviceControl(string(data))
	default:
		t.systemCommand(command, rest, end)
	}
}

func (t *Terminal) systemCommand(command, rest, end string) {
	switch command {
	case "0", "2":
		t.title = proto.Clean(rest, proto.MaxTitle)
	case "4":
		t.reportPalette(rest, end)
	case "8":
		_, url, _ := strings.Cut(rest, ";")
		if !screen.ValidLink(url) {
			url = ""
		}
		t.setLink(url)
	case "9":
		// A leading number makes it one of ConEmu's commands, such as progress, and no message.
		first, args, _ := strings.Cut(rest, ";")
		if n, err := strconv.Atoi(first); err != nil || n < 1 || n > 12 {
			t.notify("osc9", rest)
		} else if n == 4 {
			t.emit(Event{Kind: Progress, Text: args})
		}
	case "99":
		t.emit(Event{Kind: KittyNotify, Text: rest})
	case "10", "11", "12":
		t.reportColors(command, rest, end)
	case "133":
		t.emit(Event{Kind: Mark, Text: rest})
		t.parser.pause = true
	case "777":
		if message, ok := strings.CutPrefix(rest, "notify;"); ok {
			title, body, _ := strings.Cut(message, ";")
			if title != "" && body != "" {
				title += ": "
			}
			t.notify("osc777", title+body)
		}
	case "7501":
		if rest == "?" || strings.HasPrefix(rest, "?:") {
			t.reply("\x1b]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth%s", end)
		} else {
			t.emit(Event{Kind: Status, Text: rest})
		}
	}
}

func (t *Terminal) notify(source, message string) {
	t.emit(Event{Kind: Notify, Source: source, Text: proto.Clean(message, proto.MaxAlert)})
}

// copyToClipboard takes a write to any selection. A request to read one gets no answer.
func (t *Terminal) copyToClipboard(args string) {
	_, encoded, _ := strings.Cut(args, ";")
	if text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err == nil && len(text) > 0 {
		t.emit(Event{Kind: Clipboard, Text: string(text)})
	}
}

// reportColors answers for the foreground (10), background (11) and cursor (12). Each further
// argument is about the next of them.
func (t *Terminal) reportColors(command, args, end string) {
	n, _ := strconv.Atoi(command) // the caller matched a number
	for arg := range strings.SplitSeq(args, ";") {
		rgb := t.Colors.Foreground
		if n == 11 {
			rgb = t.Colors.Background
		}
		if arg == "?" && n <= 12 {
			t.reply("\x1b]%d;rgb:%04x/%04x/%04x%s", n, (rgb>>16&0xff)*0x101, (rgb>>8&0xff)*0x101, (rgb&0xff)*0x101, end)
		}
		n++
	}
}

func (t *Terminal) reportPalette(args, end string) {
	for fields := strings.Split(args, ";"); len(fields) >= 2; fields = fields[2:] {
		if i, err := strconv.ParseUint(fields[0], 10, 8); err == nil && fields[1] == "?" {
			r, g, b, _ := ansi.IndexedColor(i).RGBA()
			t.reply("\x1b]4;%d;rgb:%04x/%04x/%04x%s", i, r, g, b, end)
		}
	}
}

// windowOp pushes and pops the title. Nothing else about the window is the program's to change.
func (t *Terminal) windowOp(seq *sequence) {
	switch n := len(t.titles); {
	case seq.arg(1) == 1: // the icon's name only
	case seq.arg(0) == 22:
		t.titles = append(t.titles[max(n+1-maxTitles, 0):], t.title)
	case seq.arg(0) == 23 && n > 0:
		t.title, t.titles = t.titles[n-1], t.titles[:n-1]
	}
}
