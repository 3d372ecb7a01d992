package proto

import (
	"fmt"
	"strconv"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// Operations on files. A path that is not absolute, or begins with ~, is in the home of the daemon's user.
const (
	OpRoots    = "files.roots"    // RootsArgs → Roots
	OpStanding = "files.standing" // PathArgs → Standing, then a FrameItem holding another at each change
	OpStat     = "files.stat"     // PathArgs → File
	OpListDir  = "files.list"     // ListDirArgs → Listing
	OpCat      = "files.cat"      // CatArgs → File, then FrameData up to a FrameEOF
	OpFind     = "files.search"   // FindArgs → File, then FindParts
	OpDownload = "files.get"      // GetArgs → File, then a transfer to the caller
	OpUpload   = "files.put"      // PutArgs → Receiving, then a transfer from the caller, then Copied
	OpMkdir    = "files.mkdir"    // MkdirArgs → File
	OpMove     = "files.mv"       // MoveArgs → File
	OpRemove   = "files.rm"       // RemoveArgs → File, as it was
)

// Bounds on files.
const (
	// MaxPath bounds a path, in bytes.
	MaxPath = 4096
	// MaxListing bounds a page of a folder's entries, and MaxMatches what one search finds.
	MaxListing = 10000
	MaxMatches = 100000
)

// FileType says what a folder's entry is. Only files and folders can be read.
type FileType string

// The types.
const (
	TypeFile    FileType = "file"
	TypeDir     FileType = "dir"
	TypeLink    FileType = "link"
	TypeSpecial FileType = "special" // a device, FIFO or socket
)

// Mode is a file's nine permission bits. In JSON it is a string in octal.
type Mode uint16

// MarshalText writes four digits.
func (m Mode) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint16(m)), nil }

// UnmarshalText drops set-user-id and the like.
func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 16)
	*m = Mode(bits & 0o777)
	return err
}

// File describes an entry of a folder.
type File struct {
	Name Path `json:"name"`
	// Path is absolute, and goes through no link. A transfer leaves it out.
	Path     Path      `json:"path,omitempty"`
	Type     FileType  `json:"type"`
	Size     int64     `json:"size"`
	Mode     Mode      `json:"mode"`
	Modified time.Time `json:"modified"`
	// Link is what a link says.
	Link Path `json:"link,omitempty"`
}

// RootsArgs asks where the caller can start. Pane is a pane's name or id.
type RootsArgs struct {
	Pane string `json:"pane,omitempty"`
}

// Roots are the folders on which the caller holds something.
type Roots struct {
	Roots []Root `json:"roots"`
	// Start is the directory that the pane is in, or with no pane the user's home, if the caller may read it.
	Start Path `json:"start,omitempty"`
}

// Root is a folder or a file, with all below it.
type Root struct {
	Path Path        `json:"path"`
	Caps access.Caps `json:"caps"`
}

// Standing is what the caller holds at a path. Left is how long they can read there, in nanoseconds; 0 if that does not end.
type Standing struct {
	Caps access.Caps   `json:"caps"`
	Left time.Duration `json:"left_ns,omitempty"`
}

// PathArgs names a file. With Link, a link at the path's end is meant itself, and not what it leads to.
type PathArgs struct {
	Path Path `json:"path"`
	Link bool `json:"link,omitempty"`
}

// ListDirArgs asks for a folder's entries in the order of their names' bytes, from the first after After.
// Limit defaults to MaxListing.
type ListDirArgs struct {
	Path  Path `json:"path"`
	After Path `json:"after,omitempty"`
	Limit int  `json:"limit,omitempty"`
}

// Listing is a page of a folder. Of a file, it is that file.
type Listing struct {
	Of    File   `json:"of"`
	Files []File `json:"files"`
	// Next is the After of the next page, if there is one, and Left how many entries that and the rest have.
	Next Path `json:"next,omitempty"`
	Left int  `json:"left,omitempty"`
	// Caps is what the caller holds there.
	Caps access.Caps `json:"caps"`
}

// CatArgs reads Limit bytes, or with 0 all, from an offset; a negative one counts from the end.
type CatArgs struct {
	Path  Path  `json:"path"`
	From  int64 `json:"from,omitempty"`
	Limit int64 `json:"limit,omitempty"`
}

// Span returns the part of a file of that size that is read.
func (a CatArgs) Span(size int64) (from, length int64) {
	if from = min(a.From, size); from < 0 {
		from = max(size+from, 0)
	}
	if length = size - from; a.Limit > 0 {
		length = min(length, a.Limit)
	}
	return from, length
}

// FindArgs looks below Path for entries by Name, for lines by Pattern, or for such lines in such files.
type FindArgs struct {
	Path Path `json:"path"`
	// Name is a glob, or without *, ? and [ any part of a name. Its letter case is ignored.
	Name Path `json:"name,omitempty"`
	// Pattern is a regular expression in RE2's syntax, or with Fixed plain text.
	Pattern    string `json:"pattern,omitempty"`
	Fixed      bool   `json:"fixed,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	// Limit bounds the matches; it defaults to MaxMatches.
	Limit int `json:"limit,omitempty"`
}

// Match is an entry that was found, or a line of one.
type Match struct {
	File
	// Line counts from 1, and Offset is where it begins. Text is cut down to the part around the match.
	Line   int    `json:"line,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Text   string `json:"text,omitempty"`
}

// FindPart is more matches. The last part has the Result.
type FindPart struct {
	Matches []Match `json:"matches,omitempty"`
	Result  *Sought `json:"result,omitempty"`
}

// Sought sums up a search of files.
type Sought struct {
	// Binary counts the files whose content was passed over as not text, and Unreadable what could not be opened.
	Binary     int `json:"binary,omitempty"`
	Unreadable int `json:"unreadable,omitempty"`
	// Cut says that the search stopped at its limit.
	Cut bool `json:"cut,omitempty"`
}

// MkdirArgs makes a folder. With Parents it makes those above it too, and one that is there already will do.
type MkdirArgs struct {
	Path    Path `json:"path"`
	Parents bool `json:"parents,omitempty"`
}

// MoveArgs renames Path to To, or moves it into To if that is a folder. Only Force replaces a file.
type MoveArgs struct {
	Path  Path `json:"path"`
	To    Path `json:"to"`
	Force bool `json:"force,omitempty"`
}

// RemoveArgs removes a file, a link or an empty folder, and with Recursive any folder.
type RemoveArgs struct {
	Path      Path `json:"path"`
	Recursive bool `json:"recursive,omitempty"`
}
