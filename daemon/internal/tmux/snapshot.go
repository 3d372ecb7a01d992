package tmux

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// Snapshot is a pane at one moment.
type Snapshot struct {
	// Primary makes a blank terminal of the pane's size show its primary screen and scrollback. Rest follows that with
	// the alternate screen, if that is in use, the modes and the cursor.
	Primary, Rest []byte
	Alternate     bool
	// Missed says that there may have been output since the last that was passed on.
	Missed bool
	// Dir is the directory of the program in its foreground.
	Dir string

	size       proto.Size
	knowsPaste bool
}

// The numbers in a snapshot, in the order of numbersFormat.
const (
	width = iota
	height
	historySize
	cursorX
	cursorY
	alternate
	savedX
	savedY
	regionTop
	regionBottom
	origin
	dead
	firstMode
)

const numbersFormat = "#{pane_width},#{pane_height},#{history_size},#{cursor_x},#{cursor_y},#{alternate_on},#{alternate_saved_x},#{alternate_saved_y}," +
	"#{scroll_region_upper},#{scroll_region_lower},#{origin_flag},#{pane_dead}"

// modes gives the mode for each flag that follows the numbers. One that this tmux does not tell of is taken to be on:
// that is bracketed paste, which a Terminal then leaves to tmux.
func modes() [][2]string {
	return [][2]string{
		{"cursor_flag", "?25"}, {"wrap_flag", "?7"}, {"insert_flag", "4"}, {"keypad_cursor_flag", "?1"}, {"keypad_flag", "?66"}, {"bracket_paste_flag", "?2004"},
		{"mouse_standard_flag", "?1000"}, {"mouse_button_flag", "?1002"}, {"mouse_all_flag", "?1003"}, {"mouse_utf8_flag", "?1005"}, {"mouse_sgr_flag", "?1006"},
	}
}

// The blocks of a snapshot's reply, in the order of its commands.
const (
	_ = iota
	numbersBlock
	titleBlock
	dirBlock
	historyBlock
	linesBlock
	rowsBlock
	savedBlock
	unfinishedBlock
	snapshotBlocks
)

// snapshotCommands also has a paused pane go on, unless it is to stay so.
func snapshotCommands(id string, history int, staysPaused bool) []string {
	flow := id + ":continue"
	if staysPaused {
		flow = id + ":pause"
	}
	format := numbersFormat
	for _, mode := range modes() {
		format += ",#{" + mode[0] + "}"
	}
	show, capture := "display-message -p -t "+id+" ", "capture-pane -p -t "+id+" "
	return []string{
		"refresh-client -A " + quote(flow),
		show + quote(format), show + quote("#{?#{==:#{pane_title},#{host}},,#{pane_title}}"), show + quote("#{pane_current_path}"),
		capture + fmt.Sprintf("-e -J -S -%d -E -1", max(history, 1)), capture + "-e -J", capture + "-e -N", capture + "-e -J -a -q", capture + "-P -C",
	}
}

func readSnapshot(r reply, history int) (shot Snapshot, ok bool) {
	if r.err != nil || len(r.blocks) != snapshotBlocks {
		return shot, false
	}
	text := func(block int) string { return strings.Join(r.blocks[block], "\n") }
	fields := strings.Split(text(numbersBlock), ",")
	n := make([]int, len(fields))
	for i, field := range fields {
		n[i], _ = strconv.Atoi(field) // one that is missing is 0
	}
	if len(n) != firstMode+len(modes()) || n[width] == 0 {
		return shot, false
	}
	shot.size, shot.Dir = proto.Size{Cols: n[width], Rows: n[height]}, text(dirBlock)
	b := []byte("\x1b)0") // tmux writes line drawing as a shift to G1
	primary, past := r.blocks[linesBlock], min(n[historySize], history)
	if n[alternate] == 1 {
		primary = r.blocks[savedBlock]
	} else if n[dead] == 1 {
		primary = partLastRow(primary, r.blocks[rowsBlock])
	}
	if past > 0 { // or else tmux has given the screen's first row
		b = append(b, strings.Join(r.blocks[historyBlock], "\r\n")+"\x1b[m\x0f\r\n"...)
	}
	// Empty rows at the bottom are scrolled in, so that they are not lines of the log.
	empty := 0
	for ; len(primary) > 1 && strings.TrimSpace(primary[len(primary)-1]) == ""; empty++ {
		primary = primary[:len(primary)-1]
	}
	if b = append(b, strings.Join(primary, "\r\n")+"\x1b[m\x0f"...); min(past, empty) > 0 {
		b = fmt.Appendf(b, "\x1b[%dS", min(past, empty))
	}
	if shot.Primary, shot.Alternate, b = b, n[alternate] == 1, nil; shot.Alternate {
		b = fmt.Appendf(b, "\x1b)0\x1b[%d;%dH\x1b[?1049h\x1b[?7l", min(n[savedY], n[height])+1, min(n[savedX], n[width])+1)
		for y, row := range r.blocks[rowsBlock] {
			b = fmt.Appendf(b, "\x1b[%dH%s", y+1, row)
		}
	}
	b = fmt.Appendf(b, "\x1b[m\x0f\x1b)B\x1b[%d;%dr\x1b[?7;25l", n[regionTop]+1, n[regionBottom]+1)
	for i, mode := range modes() {
		if shot.knowsPaste = shot.knowsPaste || mode[1] == "?2004" && fields[firstMode+i] != ""; fields[firstMode+i] != "0" {
			b = append(b, "\x1b["+mode[1]+"h"...)
		}
	}
	if n[origin] == 1 {
		b, n[cursorY] = append(b, "\x1b[?6h"...), n[cursorY]-n[regionTop]
	}
	b = fmt.Appendf(b, "\x1b[%d;%dH\x1b]2;%s\a", n[cursorY]+1, n[cursorX]+1, proto.Clean(text(titleBlock), proto.MaxTitle))
	shot.Rest = append(b, unescape(text(unfinishedBlock))...)
	return shot, true
}

// partLastRow gives the last row of a screen a line of its own. tmux writes "Pane is dead" there, and marks the row
// above as wrapped however short it is, so among the lines the two are one.
func partLastRow(lines, rows []string) []string {
	if len(lines) == 0 || len(lines) >= len(rows) {
		return lines
	}
	blanksAbove := func(list []string) (n int) {
		for i := len(list) - 2; i >= 0 && strings.TrimSpace(list[i]) == ""; i-- {
			n++
		}
		return n
	}
	last := rows[len(rows)-1]
	above, joined := strings.CutSuffix(lines[len(lines)-1], last)
	if !joined || strings.TrimSpace(last) == "" || above == "" && blanksAbove(lines) >= blanksAbove(rows) {
		return lines
	}
	return slices.Concat(lines[:len(lines)-1], []string{above, last})
}
