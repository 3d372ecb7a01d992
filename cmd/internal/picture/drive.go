package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

const (
	cols, rows = 120, 24
	// A screen is taken once it holds what it should and has been still for so long.
	still, patience = 300 * time.Millisecond, time.Minute
)

// shot is a screen's cells. The one after a wide character has no width.
type shot [rows][cols]uv.Cell

// scene is the keys that lead to a screen, and the texts that show that it has come.
type scene struct {
	keys  string
	texts []string
}

func scenes() []scene {
	return []scene{
		{"3", []string{"● connected", "CLAIMED", "grace", "✗ failed", "✓ done", "▲ request", "[y/n]"}},
		{"2w", []string{"8 panes", "[y/n]", "claimed by grace", "1 failed", "snapshot", "scratch", "compiling", "GET /", "rows copied"}},
	}
}

func shoot(purser string) (shots []shot, err error) {
	dir, err := os.MkdirTemp("", "picture")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	sleep, err := exec.LookPath("sleep")
	if err != nil {
		return nil, err
	}
	// With this sleep, each of the demo's scripts stays at its first step.
	if err := os.WriteFile(filepath.Join(dir, "sleep"), []byte("#!/bin/sh\nexec '"+sleep+"' 3600\n"), 0o700); err != nil {
		return nil, err
	}
	cmd := exec.Command(purser, "demo")
	cmd.Env = []string{
		"HOME=" + dir, "PURSER_HOME=" + dir, "TMPDIR=/tmp", "PATH=" + dir + ":" + os.Getenv("PATH"), "TERM=xterm-256color", "LANG=C.UTF-8",
	}
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: cols, Rows: rows})
	if err != nil {
		return nil, err
	}
	defer master.Close()
	emulator, output := vt.NewEmulator(cols, rows), make(chan []byte)
	go func() { _, _ = io.Copy(master, emulator) }() // answers to queries, until the process ends
	go func() {
		defer close(output)
		for buf := make([]byte, 32<<10); ; {
			n, err := master.Read(buf)
			if output <- slices.Clone(buf[:n]); err != nil {
				return
			}
		}
	}()
	defer func() { // the demo removes itself
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		for open := true; open; {
			_, open = <-output
		}
		err = errors.Join(err, cmd.Wait())
	}()
	if err := await(emulator, output, []string{"DEMO"}); err != nil {
		return nil, err
	}
	for _, s := range scenes() {
		if _, err := master.WriteString(s.keys); err != nil {
			return nil, err
		} else if err := await(emulator, output, s.texts); err != nil {
			return nil, err
		}
		shots = append(shots, take(emulator))
	}
	return shots, nil
}

func await(emulator *vt.Emulator, output <-chan []byte, texts []string) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		select {
		case data, open := <-output:
			if !open {
				return fmt.Errorf("the demo ended:\n%s", emulator.String())
			}
			_, _ = emulator.Write(data) // cannot fail
		case <-time.After(still):
			if screen := emulator.String(); !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(screen, text) }) {
				return nil
			}
		}
	}
	return fmt.Errorf("the screen never held all of %q:\n%s", texts, emulator.String())
}

// take copies the screen, with the same digits in what differs from run to run: ages, latency and the demo's folder.
func take(emulator *vt.Emulator) (s shot) {
	age, latency, folder := regexp.MustCompile(` \ds `), regexp.MustCompile(`connected (\S+ ms)`), regexp.MustCompile(`purser-demo-.*`)
	for y := range s {
		var text []byte // a byte for each cell
		for x := range s[y] {
			if cell := emulator.CellAt(x, y); cell != nil {
				s[y][x] = *cell
			}
			text = append(text, (s[y][x].Content + " ")[0]&0x7f)
		}
		for _, at := range age.FindAllIndex(text, -1) {
			s[y][at[0]+1].Content = "1"
		}
		if at := latency.FindSubmatchIndex(text); at != nil {
			for x := at[2]; x < at[3]; x++ {
				s[y][x].Content = fmt.Sprintf("%-*s", cols, "1 ms")[x-at[2]:][:1]
			}
		}
		if at := folder.FindIndex(text); at != nil {
			from, edge := at[0]+len("purser-demo"), s[y][cols-2]
			s[y][from].Content, s[y][from+1].Content = "…", " "
			for x := from + 2; x < cols-2; x++ {
				s[y][x] = edge
			}
		}
	}
	return s
}
