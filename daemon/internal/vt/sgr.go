package vt

import "github.com/purserhq/purser/proto/screen"

// sgrAttrs maps SGR 1 to 9 to what they turn on, and SGR 21 to 29 turn off.
var sgrAttrs = [10]screen.Attr{
	1: screen.Bold, 2: screen.Faint, 3: screen.Italic, 5: screen.Blink, 6: screen.Blink,
	7: screen.Reverse, 8: screen.Hidden, 9: screen.Strike,
}

func (t *Terminal) sgr(seq *sequence) {
	p := &t.pen
	for i := 0; i < max(seq.count, 1); i++ {
		n, subs := seq.arg(i), 0
		for seq.colons>>(i+subs+1)&1 != 0 {
			subs++
		}
		switch {
		case n == 0:
			p.fg, p.bg, p.attr = 0, 0, p.attr&protected
			if p.extra != 0 {
				t.setUnderlineColor(0)
			}
		case n == 38 || n == 48 || n == 58:
			var c screen.Color
			switch c, subs = extendedColor(seq, i, subs); {
			case c == 0:
			case n == 38:
				p.fg = c
			case n == 48:
				p.bg = c
			default:
				t.setUnderlineColor(c)
			}
		case 30 <= n && n <= 37:
			p.fg = screen.Indexed(uint8(n - 30))
		case 40 <= n && n <= 47:
			p.bg = screen.Indexed(uint8(n - 40))
		case 90 <= n && n <= 97:
			p.fg = screen.Indexed(uint8(n - 90 + 8))
		case 100 <= n && n <= 107:
			p.bg = screen.Indexed(uint8(n - 100 + 8))
		case n == 4 && subs > 0:
			p.attr = p.attr.WithUnderline(seq.arg(i + 1))
		case n == 4:
			p.attr = p.attr.WithUnderline(1)
		case n < 10:
			p.attr |= sgrAttrs[n]
		case n == 21:
			p.attr = p.attr.WithUnderline(2)
		case n == 22:
			p.attr &^= screen.Bold | screen.Faint
		case n == 24:
			p.attr = p.attr.WithUnderline(0)
		case 23 <= n && n <= 29 && n != 26:
			p.attr &^= sgrAttrs[n-20]
		case n == 39:
			p.fg = 0
		case n == 49:
			p.bg = 0
		case n == 53 || n == 55:
			p.attr = set(p.attr, screen.Overline, n == 53)
		case n == 59:
			t.setUnderlineColor(0)
		}
		i += subs
	}
}

// extendedColor reads the colour after parameter i, which has subs sub-parameters or else uses
// semicolons. It returns 0 for a bad colour, and how many parameters it took.
func extendedColor(seq *sequence, i, subs int) (screen.Color, int) {
	have := subs
	if subs == 0 {
		have = seq.count - i - 1
	}
	switch kind := seq.arg(i + 1); {
	case kind == 5 && have >= 2:
		if n := seq.arg(i + 2); n <= 0xff {
			return screen.Indexed(uint8(n)), max(subs, 2)
		}
		return 0, max(subs, 2)
	case kind == 2 && have >= 4:
		if subs >= 5 { // the form with a colour space
			i++
		}
		if r, g, b := seq.arg(i+2), seq.arg(i+3), seq.arg(i+4); r|g|b <= 0xff {
			return screen.RGB(uint8(r), uint8(g), uint8(b)), max(subs, 4)
		}
		return 0, max(subs, 4)
	}
	return 0, have
}

func (t *Terminal) setUnderlineColor(c screen.Color) {
	t.pen.extra = t.extraCode(extra{c, t.extras.values[t.pen.extra].link})
}

func (t *Terminal) setLink(url string) {
	t.pen.extra = t.extraCode(extra{t.extras.values[t.pen.extra].underline, url})
}
