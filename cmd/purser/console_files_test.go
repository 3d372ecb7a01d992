package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

func TestConsoleBrowsesSharesAndDownloads(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	var log strings.Builder
	for n := range 30000 {
		fmt.Fprintf(&log, "step %d.\n", n)
	}
	alice.WriteFile("job/out/build.log", log.String())
	alice.WriteFile("job/out/odd\x1b]2;x\a\xff", "\x1b]52;c;eA==\a\tsafe")
	alice.WriteFile("job/secret", "not for bob")
	alice.Shell("build", "cd job; echo started; exec cat")
	alice.Run("share", "build", "--to", "bob")

	guest := openConsole(bob)
	guest.Wait("started")
	guest.Type("f")
	guest.Wait("No folder on alpha is shared with you")

	x := openConsole(alice)
	x.Wait("started")
	x.Type("f")
	x.Wait("alpha:"+alice.Dir+"/job", "out/", "secret", "build.log")
	x.Type("s\r")
	x.Wait("granted bob observe on alpha:" + alice.Dir + "/job/out ")

	guest.Wait(alice.Dir + "/job/out/")
	guest.Type("\r")
	guest.Wait("read only", "step 0.")
	guest.Type("j")
	if guest.Wait(`$'odd\e]2;x\x07\xff'`, "^[]52;c;eA==^G", "safe"); strings.Contains(guest.Raw(), "eA==\a") || strings.Contains(guest.Raw(), "]2;x\a") {
		t.Error("a file commanded the terminal")
	}
	guest.Type("x")
	guest.Wait("that needs files")
	guest.Type("k\rG")
	guest.Wait("step 29999.", "100%")
	guest.Type("qf\tstep 2000[01]\r")
	guest.Wait("build.log:20001", "build.log:20002", "step 19999.")
	guest.Type("j\r")
	guest.Wait("step 20001.", "step 20010.", "% of")
	guest.Type("d\r")
	guest.Wait("downloaded to " + bob.Dir + "/build.log")
	if bob.ReadFile("build.log") != log.String() {
		t.Error("the download differs")
	}
	guest.Type("d")
	guest.Wait("replaces what is there already: build.log")
	guest.Type("\x03h")
	guest.Wait("read only")

	alice.Run("revoke", "--to", "bob")
	guest.WaitGone("build.log")
}

func TestConsoleChangesFilesAndPagesThroughThem(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	var log strings.Builder
	for n := range 3000 { // more than is held at once
		fmt.Fprintf(&log, "row %04d %s\n", n, strings.Repeat(".", 80))
	}
	h.WriteFile("job/a.log", log.String())
	h.WriteFile("job/b.bin", "\x00\x01binary")
	h.WriteFile("elsewhere/up.txt", "uploaded")
	h.Shell("build", "echo started; exec cat", "--cwd", h.Dir+"/job")
	x := openConsole(h)
	x.Wait("started")
	x.Type("f\r" + strings.Repeat(" ", 130))
	x.Wait("row 2999")
	x.Type(strings.Repeat("b", 130))
	x.Wait("row 0000")
	x.Type("qj")
	x.Wait("00 01 62 69")

	x.Type("nnew\r")
	x.Wait("made new")
	x.Type("\ru~/elsewhere/up.txt\r")
	x.Wait("uploaded to", "│ uploaded")
	x.Type("rmoved.txt\r")
	x.Wait("moved up.txt to moved.txt")
	if h.ReadFile("job/new/moved.txt") != "uploaded" {
		t.Error("the file is not where the console said")
	}
	x.Type("h j x")
	x.Wait("Remove 2 marked items?", "all that it holds")
	x.Type("y")
	x.Wait("removed 2 marked items")
	if left, _ := os.ReadDir(h.Dir + "/job"); len(left) != 1 || left[0].Name() != "a.log" {
		t.Errorf("%v is left", left)
	}
}
