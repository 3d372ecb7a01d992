package proto

import (
	"fmt"
	"strconv"
	"time"
)

// GetArgs fetches a file or a folder.
type GetArgs struct {
	Path Path   `json:"path"`
	Kept []Kept `json:"kept,omitempty"`
}

// PutArgs stores a file or a folder as Path; or, if Name is given and Path is a folder, as Name inside it.
// A file replaces a file, and a folder is merged into a folder, unless NoClobber refuses both.
type PutArgs struct {
	Path      Path `json:"path"`
	Name      Path `json:"name,omitempty"`
	NoClobber bool `json:"no_clobber,omitempty"`
}

// Receiving says where a put will land, and what is there of it from an earlier try.
type Receiving struct {
	Path Path   `json:"path"`
	Kept []Kept `json:"kept,omitempty"`
}

// Kept is the start of a file, left by a transfer that was cut.
type Kept struct {
	// Key is the first 32 hex digits of the SHA-256 of the file's path within the transfer, which for a lone file is ".".
	Key      string `json:"key"`
	Size     int64  `json:"size"`
	Checksum string `json:"checksum"`
}

// Step is an item of a transfer, and has one of its parts. A transfer is a Total, then one entry, then a
// FrameEOF. An entry is a file, with its FrameData and its Checksum; or a folder, with its entries and a Leave.
type Step struct {
	Total *Amount `json:"total,omitempty"`
	// File's Size is -1 if it is not known. From is the Size of a Kept, if the data carries on from there.
	File *File `json:"file,omitempty"`
	From int64 `json:"from,omitempty"`
	// Checksum is that of the whole file.
	Checksum string   `json:"checksum,omitempty"`
	Leave    bool     `json:"leave,omitempty"`
	Note     *Oddment `json:"note,omitempty"`
}

// Amount is so many files, with so many bytes in all.
type Amount struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Oddment is an entry that a transfer did not take as it takes the rest.
type Oddment struct {
	// Path is within the transfer.
	Path Path   `json:"path"`
	What string `json:"what"`
	// Failed marks a file or folder that should have been copied, and was not.
	Failed bool `json:"failed,omitempty"`
}

// Copied is how far a transfer has come, or came.
type Copied struct {
	// Path is where it lands.
	Path Path `json:"path"`
	Amount
	Total Amount `json:"total"`
	// Resumed is how many of the Bytes were there already.
	Resumed int64 `json:"resumed"`
	// Checksum is set for a lone file.
	Checksum string `json:"checksum,omitempty"`
	// Notes holds the first hundred of NoteCount, and Failed counts those that are marked so.
	Notes     []Oddment `json:"notes,omitempty"`
	NoteCount int       `json:"note_count,omitempty"`
	Failed    int       `json:"failed,omitempty"`
}

// Part returns how much of the whole has been copied, from 0 to 1.
func (c Copied) Part() float64 {
	return max(min(float64(c.Bytes)/float64(max(c.Total.Bytes, 1)), 1), 0)
}

// rate is in bytes a second, of those that travelled.
func (c Copied) rate(elapsed time.Duration) float64 {
	return float64(c.Bytes-c.Resumed) / max(elapsed, time.Millisecond).Seconds()
}

// Pace says how a transfer is going after so long: 42% of 1.07 GB, 310 MB/s, 2s left.
func (c Copied) Pace(elapsed time.Duration) string {
	rate := c.rate(elapsed)
	speed := FormatSize(int64(rate)) + "/s"
	if c.Total.Bytes <= 0 {
		return FormatSize(c.Bytes) + ", " + speed
	}
	text := fmt.Sprintf("%d%% of %s, %s", int(100*c.Part()), FormatSize(c.Total.Bytes), speed)
	if left := float64(c.Total.Bytes-c.Bytes) / rate; rate > 0 && left < 1e7 {
		text += ", " + FormatDuration(time.Duration(left*float64(time.Second))) + " left"
	}
	return text
}

// Summary says what a transfer that took so long came to: 3 files, 1.07 GB in 4s (268 MB/s), verified.
func (c Copied) Summary(elapsed time.Duration) string {
	text := FormatSize(c.Bytes)
	if c.Checksum == "" && c.Files == 1 {
		text = "1 file, " + text
	} else if c.Checksum == "" {
		text = fmt.Sprintf("%d files, %s", c.Files, text)
	}
	if elapsed >= time.Second {
		text += fmt.Sprintf(" in %s (%s/s)", FormatDuration(elapsed), FormatSize(int64(c.rate(elapsed))))
	}
	if c.Resumed > 0 {
		text += ", resumed after " + FormatSize(c.Resumed)
	}
	return text + ", verified"
}

// FormatSize writes a number of bytes in three figures: 980 B, 1.50 kB, 12.3 MB, 1.07 GB.
func FormatSize(bytes int64) string {
	if bytes < 1000 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	size, unit := float64(bytes)/1000, 0
	for ; size >= 999.5; unit++ {
		size /= 1000
	}
	decimals := 0
	for limit := 99.95; size < limit && decimals < 2; limit /= 10 {
		decimals++
	}
	return strconv.FormatFloat(size, 'f', decimals, 64) + " " + "kMGTPE"[unit:unit+1] + "B"
}
