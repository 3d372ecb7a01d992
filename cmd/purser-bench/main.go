// Command purser-bench times Purser beside tmux, and the relayed path beside OpenSSH plus tmux, in
// one run on this machine. It drives both from outside, through a PTY, with scratch homes and on
// loopback only, and prints a Markdown table of ratios against the goals. It needs Linux.
// An argument, such as fleet, picks the benchmarks whose names begin with it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/cmd/internal/scripted"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == scripted.Command {
		os.Exit(scripted.Main(os.Args[2:]))
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "purser-bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	b := &bench{}
	flag.StringVar(&b.purser, "purser", "bin/purser", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 7, "how many times to take each timing, the contenders in turn")
	only := flag.String("only", "", "run only the benchmarks whose name matches this `regexp`")
	stamp := flag.String("stamp", "", "be a pane's program, and note each line of input in this `file`; the benchmarks use it")
	source := flag.String("source", "", "be a pane's program, and serve bytes at this `address`; the benchmarks use it")
	sizes := flag.String("machines", "100,1000,10000", "the `sizes` of the fleets in fleet-server")
	if flag.Parse(); flag.NArg() > 0 { // flags may follow the name
		*only = "^" + flag.Arg(0)
		if err := flag.CommandLine.Parse(flag.Args()[1:]); err != nil || flag.NArg() > 0 {
			return errors.New("name one group of benchmarks, such as fleet")
		}
	}
	if *stamp != "" {
		return stampInput(*stamp)
	} else if *source != "" {
		return serveBytes(*source)
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(benchmarks(), func(one benchmark) bool { return pattern.MatchString(one.name) }) {
		var names []string
		for _, one := range benchmarks() {
			names = append(names, one.name)
		}
		return fmt.Errorf("no benchmark's name matches %q; they are %s", *only, strings.Join(names, ", "))
	}
	for word := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(word))
		if b.fleets = append(b.fleets, size); err != nil || size <= realMachines || size > 10_000 {
			return fmt.Errorf("a fleet has from %d to 10000 machines, not %q", realMachines+1, word)
		}
	}
	if b.rounds < 1 || runtime.GOOS != "linux" {
		return errors.New("it needs Linux, and at least one round")
	}
	tmuxVersion, err := exec.Command("tmux", "-V").Output()
	if err != nil {
		return fmt.Errorf("tmux is needed, to compare with: %w", err)
	}
	if b.purser, err = filepath.Abs(b.purser); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "pb"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)

	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // only for the heading
	_, model, _ := strings.Cut(regexp.MustCompile(`model name.*`).FindString(string(cpuinfo)), ": ")
	fmt.Printf("%d cores of %s, %s, %s\n\n", runtime.NumCPU(), model, runtime.Version(), strings.TrimSpace(string(tmuxVersion)))
	fmt.Println("| | Purser | peer | ratio | goal | |\n| --- | --- | --- | --- | --- | --- |")
	for _, benchmark := range benchmarks() {
		if !pattern.MatchString(benchmark.name) {
			continue
		}
		if failure := attempt(func() { undisturbed(func() { benchmark.run(b) }) }); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", benchmark.name, failure))
		}
	}
	return err
}

// maxStolen is the percentage of its cores' time that a virtual machine's host may take before a run says more of the host than of the sides.
const maxStolen = 5

// undisturbed runs a benchmark, and says so if its rows cannot be trusted.
func undisturbed(run func()) {
	stolen := func() float64 { // in hundredths of a second
		stat, err := os.ReadFile("/proc/stat")
		must(err)
		ticks, err := strconv.ParseFloat(strings.Fields(string(stat))[8], 64)
		must(err)
		return ticks
	}
	before, began := stolen(), time.Now()
	run()
	if share := (stolen() - before) / time.Since(began).Seconds() / float64(runtime.NumCPU()); share > maxStolen {
		fmt.Printf("| **the host took %.0f%% of the cores' time meanwhile; run this one again** | | | | | |\n", share)
	}
}

// bench is one run.
type bench struct {
	purser, dir string
	rounds      int
	fleets      []int
}

// failure is what must panics with. A benchmark is a long line of steps, any of which ends it.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func attempt(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	f()
	return nil
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// atMost prints a row whose goal is that ours is at most goal times theirs.
func atMost(name, unit string, ours, theirs, goal float64) {
	fmt.Printf("| %s | %.3g %s | %.3g %s | %.3g× | at most %.3g× | %s |\n", name, ours, unit, theirs, unit, ours/theirs, goal, verdict(ours <= goal*theirs))
}

// timesFaster prints a row whose goal is that ours takes at most 1/goal of their time.
func timesFaster(name string, ours, theirs, goal float64) {
	fmt.Printf("| %s | %.3g s | %.3g s | %.3g× as fast | at least %.3g× | %s |\n", name, ours, theirs, theirs/ours, goal, verdict(ours*goal <= theirs))
}

// within prints a row whose goal is a fixed limit.
func within(name, unit string, ours, theirs, limit float64) {
	fmt.Printf("| %s | %.3g%s | %.3g%s | | at most %.3g%s | %s |\n", name, ours, unit, theirs, unit, limit, unit, verdict(ours <= limit))
}
