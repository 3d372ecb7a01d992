package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// page is a Markdown file, by its path in the checkout.
type page struct {
	name  string
	lines []line
}

type line struct {
	number int
	text   string
	// code says that it is in a fenced or an indented block, and data that the fence calls that "text".
	code, data bool
}

var codeSpan = regexp.MustCompile("`[^`]+`")

// prose returns the line with its code blanked out, and as long as it was.
func (l line) prose() string {
	if l.code {
		return ""
	}
	return codeSpan.ReplaceAllStringFunc(l.text, func(span string) string { return strings.Repeat("`", len(span)) })
}

func (p page) fault(l line, format string, args ...any) string {
	return fmt.Sprintf("%s:%d: %s", p.name, l.number, fmt.Sprintf(format, args...))
}

func parsePage(name, text string) page {
	p := page{name: name}
	fenced, data, mayIndent := false, false, true
	for i, text := range strings.Split(text, "\n") {
		fence := strings.HasPrefix(strings.TrimSpace(text), "```")
		indented := mayIndent && strings.HasPrefix(text, "    ")
		p.lines = append(p.lines, line{i + 1, text, fenced || fence || indented, data})
		if fence {
			data = strings.TrimSpace(text) == "```text"
		}
		fenced, mayIndent = fenced != fence, indented || text == ""
	}
	return p
}

// readPages reads the README and all of docs.
func readPages(dir string) (pages []page, err error) {
	for _, top := range []string{"README.md", "docs"} {
		if err := fs.WalkDir(os.DirFS(dir), top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(name) != ".md" {
				return err
			}
			text, err := os.ReadFile(filepath.Join(dir, name))
			pages = append(pages, parsePage(name, string(text)))
			return err
		}); err != nil {
			return nil, err
		}
	}
	return pages, nil
}

const generatedFrom = "<!-- The rest is generated: make docs -->\n"

// regenerate compares the end of a page with text, or with write makes it so.
func regenerate(path, text string, write bool) (stale bool, err error) {
	old, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	prose, _, _ := strings.Cut(string(old), generatedFrom)
	if text = prose + generatedFrom + text; write {
		return false, os.WriteFile(path, []byte(text), 0o644)
	}
	return text != string(old), nil
}

// row writes a row of a table.
func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return strings.ReplaceAll("| "+strings.Join(cells, " | ")+" |\n", "|  |", "| |")
}

func quoted(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
