package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

const copyHelp = "\n\nAs with cp, a destination that is a folder takes the source under its own name, and a source that ends in /.\n" +
	"stands for what it holds. Nothing shows there until all has arrived and been checked. Modes and times are\n" +
	"kept. Links and devices inside a folder are left out, with a note. The same command resumes one that was cut."

// copyFlags are those of get and put.
type copyFlags struct {
	noClobber, quiet bool
	retry            string
}

func (f *copyFlags) register(cmd *cobra.Command) {
	cmd.Long = cmd.Short + "." + copyHelp
	cmd.Flags().BoolVarP(&f.noClobber, "no-clobber", "n", false, "refuse a destination that exists")
	cmd.Flags().BoolVarP(&f.quiet, "quiet", "q", false, "show no progress and no summary")
	cmd.Flags().StringVar(&f.retry, "retry", "1m", "how `long` to keep trying after the connection is lost, or 0")
	cmd.Flags().BoolP("recursive", "r", false, "") // as scp's users type it; a folder needs no flag
	cmd.Flags().Lookup("recursive").Hidden = true
}

func (a *app) getCommand() *cobra.Command {
	var flags copyFlags
	cmd := a.command("get [MACHINE:]PATH… [LOCAL]", "Copy files and folders from a machine; one alone comes to this folder unless another place is named", 1, -1, func(ctx context.Context, args []string) error {
		sources, dest := args, "."
		if last := len(args) - 1; last > 0 {
			if machine, _ := client.SplitPath(args[last]); machine == "" {
				sources, dest = args[:last], args[last]
			} else if first, _ := client.SplitPath(args[0]); first == "" {
				return usage("get copies to this machine; to copy to %s use `purser files put`, or write ./%s for a name with a colon", machine, proto.Path(args[last]).Show())
			} else {
				return usage("get copies to this machine, so after several paths the last must be a local folder; end with . to copy them all here")
			}
		}
		if dest == "-" && len(sources) == 1 {
			return a.cat(ctx, sources[0], proto.CatArgs{})
		}
		return a.copyEach(ctx, flags, sources, func(ctx context.Context, source string, job client.Copy) (_ proto.Copied, err error) {
			if job.Machine, job.Remote, err = onMachine(source); err != nil {
				return proto.Copied{}, err
			}
			job.Local = dest + when(len(sources) > 1, "/")
			return a.client.Get(ctx, job)
		})
	})
	flags.register(cmd)
	return alias(cmd, "download")
}

func (a *app) putCommand() *cobra.Command {
	var flags copyFlags
	cmd := a.command("put LOCAL… [MACHINE:]PATH", "Copy files and folders, or with - standard input, to a machine", 2, -1, func(ctx context.Context, args []string) error {
		sources := args[:len(args)-1]
		machine, dest, err := onMachine(args[len(args)-1])
		if err != nil {
			return err
		} else if len(sources) > 1 && dest != "" {
			dest += "/"
		}
		if last := args[len(args)-1]; machine == "" && a.namesAMachine(ctx, last) {
			return usage("%s is a machine, and would become a local file's name; write %[1]s: for its user's home, or ./%[1]s for that file", last)
		}
		return a.copyEach(ctx, flags, sources, func(ctx context.Context, source string, job client.Copy) (proto.Copied, error) {
			if job.Machine, job.Remote, job.Local = machine, dest, source; source == "-" {
				input := interruptible{ctx, os.Stdin, make(chan os.Signal, 1)}
				signal.Notify(input.signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
				defer signal.Stop(input.signals)
				return a.client.PutFrom(ctx, job, input)
			} else if other, _ := client.SplitPath(source); other != "" {
				if _, err := os.Lstat(source); err != nil {
					return proto.Copied{}, usage("put copies from this machine, which has no %s; to copy from %s use `purser files get`", proto.Path(source).Show(), other)
				}
			}
			return a.client.Put(ctx, job)
		})
	})
	flags.register(cmd)
	return alias(cmd, "upload")
}

// namesAMachine reports whether an argument is a machine's name, and nothing here has that name.
func (a *app) namesAMachine(ctx context.Context, arg string) bool {
	if _, err := os.Lstat(arg); err == nil || proto.CheckName("machine", arg) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	machines, _ := a.client.Machines(ctx) // a local copy needs no server
	return slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Name == arg })
}

// sameName refuses two sources that would land on each other.
func sameName(sources []string) error {
	seen := map[string]string{}
	for _, source := range sources {
		_, at := client.SplitPath(source)
		name := path.Base(string(at))
		if first, taken := seen[name]; taken && name != "." && first != source {
			return usage("%s and %s have one name, and one would replace the other; copy them to different places", proto.Path(first).Show(), proto.Path(source).Show())
		}
		seen[name] = source
	}
	return nil
}

// interruptible is a file whose reads end with ctx. One that is left behind ends with the process.
type interruptible struct {
	ctx  context.Context
	file *os.File
	// signals gets those that end ctx, and sooner than ctx does.
	signals chan os.Signal
}

func (r interruptible) Read(p []byte) (int, error) {
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.file.Read(p)
		done <- err
	}()
	select {
	case err := <-done:
		// Ctrl-C also ends the program that feeds a pipe, which must not pass for the end of its output.
		if errors.Is(err, io.EOF) {
			awaitSignals()
		}
		if len(r.signals) == 0 {
			return n, err
		}
		<-r.ctx.Done()
	case <-r.ctx.Done():
	}
	return 0, context.Cause(r.ctx)
}

// copyEach makes a copy of each source in turn, and stops at the first that fails.
func (a *app) copyEach(ctx context.Context, flags copyFlags, sources []string, one func(context.Context, string, client.Copy) (proto.Copied, error)) (err error) {
	job, failed := client.Copy{NoClobber: flags.noClobber}, 0
	if err := sameName(sources); err != nil {
		return err
	} else if flags.retry != "0" {
		if job.Patience, err = proto.ParseDuration(flags.retry); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for _, source := range sources {
		bar := &progressBar{name: proto.Path(source).Show(), began: time.Now()}
		if !flags.quiet && isTerminal(os.Stderr) {
			job.Progress = bar.draw
		}
		job.Waiting = func(error) {
			bar.erase()
			note("purser: the connection was lost; trying for %s to resume", proto.FormatDuration(job.Patience))
		}
		copied, err := one(ctx, source, job)
		if bar.erase(); err != nil && ctx.Err() != nil {
			return exitWith{130, errors.New("interrupted, and nothing is half written; the same command resumes")}
		} else if err != nil {
			return err
		}
		for _, o := range copied.Notes {
			note("purser: %s: %s", cmp.Or(when(o.Path == ".", bar.name), o.Path.Show()), o.What)
		}
		if more := copied.NoteCount - len(copied.Notes); more > 0 {
			note("purser: and %d more such", more)
		}
		if failed += copied.Failed; !flags.quiet && !a.json {
			note("%s → %s: %s", bar.name, copied.Path.Show(), copied.Summary(time.Since(bar.began)))
		}
		if err := a.result(copied, ""); err != nil {
			return err
		}
	}
	if failed > 0 {
		note("purser: %d could not be read, and the rest was copied; check their modes", failed)
		return exitWith{code: 1}
	}
	return nil
}

// progressBar is one line on standard error. A transfer that is over at once never shows it.
type progressBar struct {
	name         string
	began, drawn time.Time
}

func (b *progressBar) draw(c proto.Copied) {
	const every = 100 * time.Millisecond
	now := time.Now()
	if now.Sub(b.began) < every || now.Sub(b.drawn) < every {
		return
	}
	b.drawn = now
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width = 80
	}
	figures := c.Pace(now.Sub(b.began))
	name := displaywidth.TruncateString(b.name, max(min(width/3, width-len(figures)-3), 1), "…")
	bar := ""
	if cells := min(width-displaywidth.String(name)-48, 40); cells >= 8 && c.Total.Bytes > 0 {
		full := int(float64(cells) * c.Part())
		bar = strings.Repeat("█", full) + strings.Repeat("░", cells-full) + " "
	}
	fmt.Fprint(os.Stderr, "\r", displaywidth.TruncateString(name+" "+bar+figures, width-1, ""), "\x1b[K")
}

func (b *progressBar) erase() {
	if !b.drawn.IsZero() {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
