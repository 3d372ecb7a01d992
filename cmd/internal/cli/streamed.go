package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
)

// streamedListing prints a listing as it comes: a line for each item, or one JSON array. Flush reports any
// error in writing.
type streamedListing struct {
	*bufio.Writer
	json  bool
	count int
}

func (a *app) newStreamedListing() *streamedListing {
	return &streamedListing{Writer: bufio.NewWriter(a.out), json: a.json}
}

func (l *streamedListing) add(item any, line string) {
	if l.count++; !l.json {
		_, _ = l.WriteString(line + "\n")
		return
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(item) // it has just been decoded
	_, _ = l.WriteString(cmp.Or(when(l.count == 1, "["), ","))
	_, _ = l.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
}

// end finishes the listing, and returns err or else any error in writing.
func (l *streamedListing) end(err error) error {
	if l.json && (l.count > 0 || err == nil) {
		_, _ = l.WriteString(when(l.count == 0, "[") + "]\n")
	}
	return cmp.Or(err, l.Flush())
}
