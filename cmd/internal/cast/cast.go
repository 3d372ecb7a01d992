// Package cast writes a replay as asciicast v2. The file holds painted screens and none of the pane's own
// bytes, so it can no more command a terminal than an attached pane can.
package cast

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
)

type header struct {
	Version   int     `json:"version"`
	Width     int     `json:"width"`
	Height    int     `json:"height"`
	Timestamp int64   `json:"timestamp"`
	IdleLimit float64 `json:"idle_time_limit,omitempty"`
	Title     string  `json:"title"`
	Env       struct {
		Term string `json:"TERM"`
	} `json:"env"`
}

// Summary says what was written.
type Summary struct {
	Screens int     `json:"screens"`
	Seconds float64 `json:"seconds"`
	Gaps    int     `json:"gaps"`
}

// Write writes all that is left of a replay. idle, unless it is 0, is the longest pause that a player should make.
func Write(ctx context.Context, to io.Writer, replay *client.Replay, idle time.Duration) (sum Summary, err error) {
	var (
		out     = bufio.NewWriter(to) // keeps the first error for Flush
		encoder = json.NewEncoder(out)
		painter = screen.Painter{Profile: screen.Full()}
		shown   screen.Screen
		began   time.Time
	)
	encoder.SetEscapeHTML(false)
	event := func(code, data string) { err = encoder.Encode([]any{sum.Seconds, code, data}) }
	for ; err == nil; sum.Screens++ {
		moment, frame, ended := replay.Next(ctx)
		if errors.Is(ended, io.EOF) {
			event("o", "\x1b[?7h\x1b[?25h")
			return sum, out.Flush()
		} else if ended != nil {
			return sum, ended
		}
		var paint []byte
		if sum.Screens == 0 {
			h := header{Version: 2, Width: frame.Cols, Height: frame.Rows, Timestamp: moment.Time.Unix(), IdleLimit: idle.Seconds(), Title: replay.Pane.Machine + "/" + replay.Pane.Name}
			began, h.Env.Term, paint = moment.Time, "xterm-256color", []byte("\x1b[?7l")
			err = encoder.Encode(h)
		}
		if sum.Seconds = float64(moment.Time.Sub(began).Milliseconds()) / 1000; moment.Gap {
			sum.Gaps++
			event("m", "output is missing here")
		}
		if sum.Screens > 0 && (frame.Cols != shown.Cols || frame.Rows != shown.Rows) {
			event("r", fmt.Sprintf("%dx%d", frame.Cols, frame.Rows))
		}
		if shown.Apply(&frame); frame.Reset {
			paint = painter.Reset(paint, frame.Cols, frame.Rows)
		}
		event("o", string(painter.Paint(paint, screen.Picture{Lines: shown.Lines, Cursor: shown.Cursor, Scroll: frame.Scroll})))
	}
	return sum, err
}
