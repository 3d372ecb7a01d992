// Package markdown draws Markdown as lines for the console, in the theme's tones. Nothing in the text can
// become an escape sequence, and a link shows where it leads.
package markdown

import (
	"strconv"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/theme"
)

// minWidth is where nesting stops taking a margin.
const minWidth = 12

// maxCells bounds a table. The parser fills out each short row, so a few KiB can describe millions of cells.
const maxCells = 50_000

var markdown = sync.OnceValue(func() parser.Parser {
	return parser.New(parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser(), extension.NewTaskListItemParser()))
})

// Render returns lines of at most width columns. Text that stops short, as in a code block that is still
// being written, is drawn as far as it goes.
func Render(text string, width int) []string {
	columns, rows := 0, 0
	for line := range strings.Lines(text) {
		if columns, rows = max(columns, strings.Count(line, "|")), rows+1; strings.TrimSpace(line) == "" {
			columns, rows = 0, 0
		} else if columns*rows > maxCells {
			return Prose(text, max(width, 1), theme.Plain)
		}
	}
	r := renderer{[]byte(text)}
	return r.blocks(markdown().Parse(r.source), max(width, 1), false)
}

// Verbatim breaks text that is not Markdown into lines, and keeps its spacing.
func Verbatim(text string, width int, tone theme.Tone) (lines []string) {
	for line := range strings.SplitSeq(ansi.Hardwrap(safe(strings.TrimRight(text, "\n")), max(width, 1), true), "\n") {
		lines = append(lines, tone.Render(line))
	}
	return lines
}

// Prose is Verbatim, but breaks lines between words.
func Prose(text string, width int, tone theme.Tone) (lines []string) {
	for _, line := range theme.Break(safe(strings.Trim(text, "\n")), width) {
		lines = append(lines, tone.Render(line))
	}
	return lines
}

// safe is applied to what the parser gives, since a character reference can name a control.
func safe(text string) string {
	return strings.ReplaceAll(proto.CleanText(text, proto.MaxMessage), "\t", "    ")
}

// Hang puts first before the first line, and as much space before the others.
func Hang(first string, lines []string) []string {
	rest := strings.Repeat(" ", ansi.StringWidth(first))
	for i := range lines {
		lines[i], first = first+lines[i], rest
	}
	return lines
}

// Margin puts the same text before every line.
func Margin(margin string, lines []string) []string {
	for i := range lines {
		lines[i] = margin + lines[i]
	}
	return lines
}

type renderer struct{ source []byte }

func (r renderer) blocks(parent ast.Node, width int, tight bool) (lines []string) {
	for n := range parent.Children() {
		drawn := r.block(n, width)
		if len(lines) > 0 && len(drawn) > 0 && !tight {
			lines = append(lines, "")
		}
		lines = append(lines, drawn...)
	}
	return lines
}

func (r renderer) block(n ast.Node, width int) []string {
	switch n := n.(type) {
	case *ast.Paragraph:
		return wrap(r.inline(n, nil), width)
	case *ast.Heading:
		return wrap(r.inline(n, theme.Accent.Attributes()), width)
	case *ast.CodeBlock:
		return Margin(theme.Dim.Render("│ "), Verbatim(n.Value.Str(r.source), width-2, theme.Busy))
	case *ast.HTMLBlock:
		return Verbatim(n.Value.Str(r.source), width, theme.Plain)
	case *ast.ThematicBreak:
		return []string{theme.Dim.Render(strings.Repeat("─", width))}
	case *ast.Blockquote:
		if width > minWidth {
			return Margin(theme.Dim.Render("┃ "), r.blocks(n, width-2, false))
		}
	case *ast.List:
		if width > minWidth {
			return r.list(n, width)
		}
	case *gfm.Table:
		return r.table(n, width)
	}
	return r.blocks(n, width, true)
}

func (r renderer) list(n *ast.List, width int) (lines []string) {
	number := n.Start
	for item := range n.Children() {
		marker := "• "
		if status, task := extension.TaskStatusOf(item); task && status == extension.TaskStatusActive {
			marker = "○ "
		} else if task {
			marker = "✓ "
		} else if n.Marker == '.' || n.Marker == ')' {
			marker, number = strconv.Itoa(number)+". ", number+1
		}
		if len(lines) > 0 && !n.IsTight {
			lines = append(lines, "")
		}
		drawn := r.blocks(item, max(width-ansi.StringWidth(marker), 1), n.IsTight)
		if len(drawn) == 0 {
			drawn = []string{""}
		}
		lines = append(lines, Hang(theme.Dim.Render(marker), drawn)...)
	}
	return lines
}

// table narrows its widest columns until it fits, and wraps their cells.
func (r renderer) table(n ast.Node, width int) (lines []string) {
	var rows [][]string
	var widths []int
	var gather func(ast.Node, ansi.Style)
	gather = func(n ast.Node, style ansi.Style) {
		for child := range n.Children() {
			switch child.(type) {
			case *gfm.TableHeader:
				gather(child, theme.Strong.Attributes())
			case *gfm.TableCell:
				if child.PreviousSibling() == nil {
					rows = append(rows, nil)
				}
				row, text := &rows[len(rows)-1], r.inline(child, style)
				if len(*row) == len(widths) {
					widths = append(widths, 1)
				}
				widths[len(*row)], *row = min(max(widths[len(*row)], ansi.StringWidth(text)), width), append(*row, text)
			default:
				gather(child, style)
			}
		}
	}
	gather(n, nil)
	for most := width; most > 1; most-- {
		total := -2
		for i := range widths {
			widths[i] = min(widths[i], most)
			total += widths[i] + 2
		}
		if total <= width {
			break
		}
	}
	for y, row := range rows {
		var cells [][]string
		height := 0
		for i, text := range row {
			cells = append(cells, wrap(text, widths[i]))
			height = max(height, len(cells[i]))
		}
		for line := range height + 1 - min(y, 1) {
			parts := make([]string, len(cells))
			for i, cell := range cells {
				if line == height {
					parts[i] = theme.Dim.Render(strings.Repeat("─", widths[i]))
				} else if line < len(cell) {
					parts[i] = cell[line]
				}
				parts[i] = theme.Fit(parts[i], widths[i])
			}
			lines = append(lines, theme.Cut(strings.TrimRight(strings.Join(parts, "  "), " "), width))
		}
	}
	return lines
}

func (r renderer) inline(parent ast.Node, style ansi.Style) string {
	var b strings.Builder
	with := func(more ansi.Style) ansi.Style { return append(style[:len(style):len(style)], more...) }
	for n := range parent.Children() {
		switch n := n.(type) {
		case *ast.Text:
			if b.WriteString(words(n.Value.Value(r.source), style)); n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte('\n') // an agent means its line breaks
			}
		case *ast.CodeSpan:
			b.WriteString(words(n.Value.Value(r.source), with(theme.Busy.Attributes())))
		case *ast.RawHTML:
			b.WriteString(words(n.Value.Str(r.source), style))
		case *ast.AutoLink:
			b.WriteString(words(n.Label.Value(r.source), with(ansi.Style{}.Underline(true))))
		case *ast.Link:
			b.WriteString(r.link(n, n.Destination.Value(r.source), with(ansi.Style{}.Underline(true))))
		case *ast.Image:
			b.WriteString(r.link(n, n.Destination.Value(r.source), style))
		case *ast.Emphasis:
			b.WriteString(r.inline(n, with(ansi.Style{}.Italic(true))))
		case *ast.Strong:
			b.WriteString(r.inline(n, with(theme.Strong.Attributes())))
		case *gfm.Strikethrough:
			b.WriteString(r.inline(n, with(ansi.Style{}.Strikethrough(true))))
		default:
			b.WriteString(r.inline(n, style))
		}
	}
	return b.String()
}

func (r renderer) link(n ast.Node, to string, style ansi.Style) string {
	text := r.inline(n, style)
	if to == "" || ansi.Strip(text) == to {
		return text
	}
	return text + " " + words("("+to+")", theme.Dim.Attributes())
}

// words styles each word by itself, so that a line can be broken between any two.
func words(text string, style ansi.Style) string {
	const most = 8 // attributes, however deep the nesting
	parts := strings.Split(strings.ReplaceAll(safe(text), "\n", " "), " ")
	for i, word := range parts {
		if word != "" && len(style) > 0 {
			parts[i] = style[max(len(style)-most, 0):].Styled(word)
		}
	}
	return strings.Join(parts, " ")
}

func wrap(text string, width int) []string {
	lines := theme.Break(text, width)
	for i, line := range lines {
		if strings.Contains(line, "\x1b") && !strings.HasSuffix(line, ansi.ResetStyle) { // a long word may have been broken
			lines[i] += ansi.ResetStyle
		}
	}
	return lines
}
