// Package audit is the format of Purser's audit logs: lines of JSON, each of which holds the hash of
// the one before. A line ends with its own hash, as `,"hash":"…"}`: the SHA-256, in hex, of all its
// bytes before that comma.
//
// The chain shows any edit that does not rewrite all that follows it. A rewrite, or a cut at the end,
// shows against an anchor: a [Head] that was kept somewhere else.
package audit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Format is the version of the lines that this release writes.
const Format = 1

// MaxLine bounds a line.
const MaxLine = 64 << 10

const (
	hashOpening = `,"hash":"`
	hashTail    = len(hashOpening) + 2*sha256.Size + len(`"}`)
)

// Head names the last line of a chain. The zero Head is that of an empty one.
type Head struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash"`
}

// Append returns the line that adds e to the chain, with its line break, and the head after it. It
// sets e's Format, Seq, Prev and Hash.
func (h Head) Append(e Entry) ([]byte, Head, error) {
	e.Format, e.Seq, e.Prev, e.Hash, e.Time, e.Until = Format, h.Seq+1, h.Hash, "", e.Time.UTC(), e.Until.UTC()
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return nil, h, err
	}
	if line.Truncate(line.Len() - len("}\n")); line.Len()+hashTail > MaxLine {
		return nil, h, fmt.Errorf("an audit entry is over the limit of %d KiB", MaxLine>>10)
	}
	next := Head{e.Seq, hashOf(line.Bytes())}
	line.WriteString(hashOpening + next.Hash + "\"}\n")
	return line.Bytes(), next, nil
}

func hashOf(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// Parse reads a line, and checks it against its own hash. Space around it, a carriage return and a
// byte-order mark are not part of it. For a sound line of a newer format, the error is [errors.ErrUnsupported].
func Parse(line []byte) (e Entry, err error) {
	line = trim(line)
	if len(line) < hashTail || len(line) > MaxLine || json.Unmarshal(line, &e) != nil || e.Seq == 0 {
		return Entry{}, errors.New("it is not an audit entry")
	}
	body, tail := line[:len(line)-hashTail], line[len(line)-hashTail:]
	if string(tail) != hashOpening+hashOf(body)+`"}` {
		return e, errors.New("it was changed after it was written")
	} else if e.Format > Format {
		return e, fmt.Errorf("%w: it has format %d, and this release reads up to %d; upgrade purser", errors.ErrUnsupported, e.Format, Format)
	}
	return e, nil
}

func trim(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))) }

// Fault is the first thing wrong with a log.
type Fault struct {
	// File and Line say where; lines count from 1. For a log that ends too soon, Line is one past its last.
	File   string `json:"file"`
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}

func (f *Fault) Error() string { return fmt.Sprintf("%s, line %d: %s", f.File, f.Line, f.Reason) }

// Verifier checks a log that is passed to it a line at a time, oldest first.
type Verifier struct {
	// First is the number of the first entry, and Head the last that was sound.
	First uint64
	Head  Head

	anchors []Head // those not yet reached, in order
	// oldest is where the log last said that it begins.
	oldest    uint64
	at, start Fault
}

// NewVerifier returns a verifier that also demands each anchor of the log, unless it was rotated away.
func NewVerifier(anchors ...Head) *Verifier {
	anchors = slices.DeleteFunc(slices.Clone(anchors), func(a Head) bool { return a.Seq == 0 })
	slices.SortFunc(anchors, func(a, b Head) int { return cmp.Compare(a.Seq, b.Seq) })
	return &Verifier{anchors: anchors, oldest: 1}
}

// File says that the lines from now on are those of another file.
func (v *Verifier) File(name string) { v.at = Fault{File: name} }

// Line checks the next line. The error is a *Fault.
func (v *Verifier) Line(line []byte) error {
	if v.at.Line++; len(trim(line)) == 0 {
		return nil
	}
	e, err := Parse(line)
	switch {
	case err != nil:
		return v.at.because("%v", err)
	case v.First == 0:
		v.First, v.start = e.Seq, v.at
	case e.Seq > v.Head.Seq+1:
		return v.at.because("%s before it", missing(v.Head.Seq+1, e.Seq-1))
	case e.Seq <= v.Head.Seq:
		return v.at.because("it is entry %d, and out of order after entry %d", e.Seq, v.Head.Seq)
	case e.Prev != v.Head.Hash:
		return v.at.because("it does not follow from the line before; one of the two was replaced")
	}
	for ; len(v.anchors) > 0 && v.anchors[0].Seq <= e.Seq; v.anchors = v.anchors[1:] {
		if a := v.anchors[0]; a.Seq == e.Seq && a.Hash != e.Hash {
			return v.at.because("entry %d is not the one that was anchored; the log was cut or rewritten at or before it", e.Seq)
		}
	}
	if v.Head = (Head{e.Seq, e.Hash}); e.Event == Rotated {
		v.oldest = e.Oldest
	}
	return nil
}

// End checks that nothing is missing from either end of the log. The error is a *Fault.
func (v *Verifier) End() error {
	if v.First > v.oldest {
		return v.start.because("%s before it, and no rotation accounts for that", missing(v.oldest, v.First-1))
	}
	if v.at.Line++; len(v.anchors) > 0 {
		return v.at.because("the log was truncated: %s from its end", missing(v.Head.Seq+1, v.anchors[len(v.anchors)-1].Seq))
	}
	return nil
}

func (f Fault) because(format string, args ...any) *Fault {
	f.Reason = fmt.Sprintf(format, args...)
	return &f
}

func missing(from, to uint64) string {
	if from == to {
		return fmt.Sprintf("entry %d is missing", from)
	}
	return fmt.Sprintf("entries %d to %d are missing", from, to)
}
