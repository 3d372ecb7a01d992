package vt

import "github.com/purserhq/purser/proto/screen"

func (t *Terminal) control(b byte) {
	t.joining = false
	switch b {
	case '\n', '\v', '\f':
		if t.index(); t.modes.Flags&screen.NewLine != 0 {
			t.carriageReturn()
		}
	case '\r':
		t.carriageReturn()
	case '\b':
		t.back(1)
	case '\t':
		t.tab(1)
	case '\a':
		t.emit(Event{Kind: Bell})
	case 0x0e: // SO
		t.shift = 1
	case 0x0f: // SI
		t.shift = 0
	}
}

func (t *Terminal) escape(intermediate, final byte) {
	t.joining = false
	switch {
	case '(' <= intermediate && intermediate <= '+':
		if final != '0' && final != 'A' {
			final = 0
		}
		t.charsets[intermediate-'('] = final
	case intermediate == '#' && final == '8':
		t.align()
	case intermediate == 0:
		t.simpleEscape(final)
	}
}

func (t *Terminal) simpleEscape(final byte) {
	switch final {
	case '6': // DECBI
		if t.x == t.left {
			t.slideColumns(t.left, 1)
		} else {
			t.back(1)
		}
	case '9': // DECFI
		if t.x+1 == t.right {
			t.slideColumns(t.left, -1)
		} else {
			t.forward(1)
		}
	case '7':
		t.saveCursor()
	case '8':
		t.restoreCursor()
	case '=', '>':
		t.modes.Flags = set(t.modes.Flags, screen.AppKeypad, final == '=')
	case 'D':
		t.index()
	case 'E':
		t.index()
		t.carriageReturn()
	case 'H':
		t.tabs[t.x] = true
	case 'M':
		t.reverseIndex()
	case 'N', 'O':
		t.singleShift = final - 'N' + 2
	case 'n', 'o':
		t.shift = final - 'n' + 2
	case 'Z':
		t.reply(primaryAttributes)
	case 'c':
		t.reset()
		t.emit(Event{Kind: Reset})
	}
}

func (t *Terminal) csi(seq *sequence, final byte) {
	if final == 'm' && seq.prefix == 0 && seq.intermediate == 0 {
		t.sgr(seq)
		return
	}
	afterText := t.joining
	t.joining = false
	switch {
	case seq.colons != 0, t.query(seq, final):
	case seq.intermediate != 0:
		t.intermediateCSI(seq, final)
	case seq.prefix != 0:
		t.privateCSI(seq, final)
	case final == 'b' && afterText: // REP repeats a character, never a control function
		t.repeat(seq.amount(0))
	default:
		t.plainCSI(seq, final)
	}
}

func (t *Terminal) plainCSI(seq *sequence, final byte) {
	n := seq.amount(0)
	x, y := t.position()
	switch final {
	case '@': // ICH
		t.editChars(n)
	case 'A': // CUU
		t.up(n)
	case 'B': // CUD
		t.down(n)
	case 'C': // CUF
		t.forward(n)
	case 'D': // CUB
		t.back(n)
	case 'E': // CNL
		t.down(n)
		t.carriageReturn()
	case 'F': // CPL
		t.up(n)
		t.carriageReturn()
	case 'G', '`': // CHA, HPA
		t.moveTo(n-1, y)
	case 'H', 'f': // CUP, HVP
		t.moveTo(seq.amount(1)-1, n-1)
	case 'I': // CHT
		t.tab(n)
	case 'J': // ED
		t.eraseDisplay(seq.arg(0), false)
	case 'K': // EL
		t.eraseLine(seq.arg(0), false)
	case 'L': // IL
		t.editLines(n)
	case 'M': // DL
		t.editLines(-n)
	case 'P': // DCH
		t.editChars(-n)
	case 'S': // SU
		t.scrollUp(t.top, n, true)
	case 'T', '^': // SD; with more parameters it is xterm's highlight tracking
		if seq.count <= 1 {
			t.scrollDown(t.top, n)
		}
	case 'X': // ECH
		t.erase(t.rows[t.y], t.x, min(t.x+n, t.cols), false)
	case 'Z': // CBT
		t.tab(-n)
	case 'a': // HPR
		t.moveTo(x+n, y)
	case 'd': // VPA
		t.moveTo(x, n-1)
	case 'e': // VPR
		t.moveTo(x, y+n)
	case 'g': // TBC
		if seq.arg(0) == 0 {
			t.tabs[t.x] = false
		} else if seq.arg(0) == 3 {
			clear(t.tabs)
		}
	case 'h', 'l': // SM, RM
		t.setModes(seq, final == 'h')
	case 'r': // DECSTBM
		t.setMargins(seq, &t.top, &t.bottom, len(t.rows))
	case 's': // DECSLRM or SCOSC
		if t.switches&sideMargins != 0 {
			t.setMargins(seq, &t.left, &t.right, t.cols)
		} else {
			t.saveCursor()
		}
	case 't': // XTWINOPS
		t.windowOp(seq)
	case 'u': // SCORC
		t.restoreCursor()
	}
}

func (t *Terminal) privateCSI(seq *sequence, final byte) {
	switch string([]byte{seq.prefix, final}) {
	case "?h", "?l": // DECSET, DECRST
		t.setModes(seq, final == 'h')
	case "?s": // XTSAVE
		t.saveModes(seq)
	case "?r": // XTRESTORE
		t.restoreModes(seq)
	case "?J": // DECSED
		t.eraseDisplay(seq.arg(0), true)
	case "?K": // DECSEL
		t.eraseLine(seq.arg(0), true)
	case "?W": // DECST8C
		if seq.arg(0) == 5 {
			t.tabs = t.tabs[:0]
			t.extendTabs()
		}
	case ">m", ">n": // XTMODKEYS
		if seq.count == 0 || seq.arg(0) == 4 {
			t.modes.OtherKeys = uint8(min(seq.arg(1), 2))
		}
	case ">u", "<u", "=u":
		t.setKitty(seq)
	}
}

func (t *Terminal) intermediateCSI(seq *sequence, final byte) {
	if seq.prefix != 0 {
		return
	}
	switch n := seq.amount(0); string([]byte{seq.intermediate, final}) {
	case " @": // SL
		t.slideColumns(t.left, -n)
	case " A": // SR
		t.slideColumns(t.left, n)
	case "'}": // DECIC
		t.slideColumns(t.x, n)
	case "'~": // DECDC
		t.slideColumns(t.x, -n)
	case " q": // DECSCUSR
		if seq.arg(0) <= 6 {
			t.cursorShape = uint8(seq.arg(0))
		}
	case "!p": // DECSTR
		t.softReset()
	case "\"q": // DECSCA
		t.pen.attr = set(t.pen.attr, protected, seq.arg(0) == 1)
	}
}
