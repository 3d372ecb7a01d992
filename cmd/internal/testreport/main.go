// Command testreport runs `go test` with its arguments, and prints what plain `go test` leaves out:
// each skipped test with its reason, and the totals.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// event is a line of `go test -json`.
type event struct {
	Action, Package, Test, Output string
}

func main() {
	cmd := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	report(json.NewDecoder(out))
	if cmd.Wait() != nil {
		os.Exit(1)
	}
}

func report(events *json.Decoder) {
	type test struct{ pkg, name string }
	output, counts := map[test]string{}, map[string]int{}
	for {
		var e event
		if events.Decode(&e) != nil {
			break
		}
		switch id := (test{e.Package, e.Test}); {
		case e.Test == "" && e.Action == "fail": // a panic or a timeout leaves tests unfinished
			for other, text := range output {
				if other.pkg == e.Package {
					fmt.Print(text)
				}
			}
		case e.Test == "":
			if e.Output != "PASS\n" && !strings.HasPrefix(e.Output, "?") {
				fmt.Print(e.Output)
			}
		case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
			output[id] += e.Output
		case e.Action == "pass" || e.Action == "fail" || e.Action == "skip":
			if counts[e.Action]++; e.Action != "pass" {
				fmt.Print(output[id])
			}
			delete(output, id)
		}
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", counts["pass"], counts["fail"], counts["skip"])
}
