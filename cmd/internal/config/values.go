package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

// MaxSize and MaxCount are the most that a size and a count can be set to.
const (
	MaxSize  = 1 << 50
	MaxCount = 10_000

	minSize       = 64 << 10
	maxScrollback = 1_000_000
)

// The values below check themselves, so that the decoder can name the line of a bad one.

type formatNumber struct{}

func (*formatNumber) UnmarshalText(text []byte) error {
	if string(text) != fmt.Sprint(format) {
		return fmt.Errorf("this release reads format %d, not %s; upgrade purser", format, text)
	}
	return nil
}

type rows struct{ n int }

func (r *rows) UnmarshalText(text []byte) error {
	n, unit, ok := quantity(text)
	if !ok || unit != "" || n > maxScrollback || n != float64(int(n)) {
		return fmt.Errorf("%q is not a number of rows; write one from 0 to %d", text, maxScrollback)
	}
	r.n = int(n)
	return nil
}

type size struct{ bytes int64 }

func (s *size) UnmarshalText(text []byte) error {
	n, ok := bytesIn(text)
	if !ok || n < minSize || n > MaxSize {
		return fmt.Errorf("%q is not a size of 64KiB or more; write one like \"500MB\" or \"2GiB\"", text)
	}
	s.bytes = int64(n)
	return nil
}

// bytesIn reads a size. A unit that it does not know gives 0.
func bytesIn(text []byte) (n float64, ok bool) {
	n, unit, ok := quantity(text)
	return n * map[string]float64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}[unit], ok
}

// quantity splits a number from its unit.
func quantity(text []byte) (n float64, unit string, ok bool) {
	s := strings.ToLower(strings.TrimSpace(strings.ReplaceAll(string(text), "_", "")))
	number := strings.TrimRight(s, "abcdefghijklmnopqrstuvwxyz")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	return n, s[len(number):], err == nil && n >= 0
}

type age struct{ length time.Duration }

func (a *age) UnmarshalText(text []byte) (err error) {
	a.length, err = proto.ParseDuration(string(text))
	return err
}

type prefix struct{ key screen.Key }

func (p *prefix) UnmarshalText(text []byte) error {
	key, err := screen.ParseKey(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	// It must be the same key after a trip through a terminal, and not one that programs cannot do without.
	var scanner screen.Scanner
	scanner.Feed(screen.Modes{}.AppendKey(nil, key))
	in, _ := scanner.Next(true)
	if key.Mod&(screen.Ctrl|screen.Alt) == 0 || in.Key.Code != key.Code || in.Key.Mod != key.Mod || key == (screen.Key{Code: 'c', Mod: screen.Ctrl}) {
		return fmt.Errorf("%s cannot be the prefix; choose a key such as \"C-]\", \"C-a\" or \"M-p\"", key)
	}
	p.key = key
	return nil
}

// count is a whole number of things, of which there must be one.
type count struct{ n int }

func (c *count) UnmarshalText(text []byte) (err error) {
	c.n, err = wholeUpTo(text, MaxCount)
	return err
}

func wholeUpTo(text []byte, most int) (int, error) {
	n, unit, ok := quantity(text)
	if !ok || unit != "" || n < 1 || n > float64(most) || n != float64(int(n)) {
		return 0, fmt.Errorf("%q is not a whole number from 1 to %d; write one", text, most)
	}
	return int(n), nil
}

// capabilities is a list of names, or one string of them.
type capabilities []capability

func (c *capabilities) UnmarshalText(text []byte) error {
	*c = make(capabilities, 1)
	return (*c)[0].UnmarshalText(text)
}

func (c capabilities) set() (all access.Caps) {
	for _, one := range c {
		all |= one.caps
	}
	return all
}

type capability struct{ caps access.Caps }

func (c *capability) UnmarshalText(text []byte) (err error) {
	c.caps, err = access.ParseCaps(string(text))
	return err
}
