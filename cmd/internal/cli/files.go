package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) fileCommands() []*cobra.Command {
	cmd := a.command("files", "Read, search, copy and change the files of any machine", 0, 0, nil)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.Long = cmd.Short + ".\n\nA file is [MACHINE:]PATH. After MACHINE:, a path that is not absolute is in the home of that machine's user.\n" +
		"`purser grant MACHINE --on root:/PATH --caps observe` lets someone read a folder, and --caps files change it."
	cmd.AddCommand(a.rootsCommand(), a.lsFilesCommand(), a.statCommand(), a.catCommand(), a.searchFilesCommand(),
		a.getCommand(), a.putCommand(), a.mkdirCommand(), a.mvCommand(), a.rmCommand())
	return []*cobra.Command{cmd}
}

// onMachine reads [MACHINE:]PATH. With no machine, the path is from the current directory, as in any other command.
func onMachine(arg string) (machine string, path proto.Path, err error) {
	if machine, path = client.SplitPath(arg); arg == "" {
		return "", "", usage("a path is empty; name a file, or . for this folder")
	} else if machine != "" || strings.HasPrefix(arg, "/") {
		return machine, path, nil
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here) // so that .. means what it does to the system
	}
	return "", proto.Path(here+"/") + path, err
}

// located writes a path as a command takes it.
func located(machine string, path proto.Path) string {
	return when(machine != "", machine+":") + path.Show()
}

func (a *app) rootsCommand() *cobra.Command {
	return a.command("roots [MACHINE]", "List the folders that you can reach on a machine", 0, 1, func(ctx context.Context, args []string) error {
		roots, err := a.client.Roots(ctx, strings.TrimSuffix(strings.Join(args, ""), ":"), "")
		if err != nil {
			return err
		}
		return listing(a, roots.Roots, "No folder there is shared with you. `purser request MACHINE --on root:/PATH --caps observe` asks for one.", "PATH CAPS", func(r proto.Root) []string {
			return []string{r.Path.Show(), r.Caps.Strongest().String()}
		})
	})
}

func modeText(f proto.File) string {
	kind := map[proto.FileType]string{proto.TypeFile: "-", proto.TypeDir: "d", proto.TypeLink: "l"}[f.Type]
	return cmp.Or(kind, "?") + fs.FileMode(f.Mode).Perm().String()[1:]
}

func (a *app) lsFilesCommand() *cobra.Command {
	var after string
	var limit int
	cmd := a.command("ls [[MACHINE:]PATH]", "List a folder, in the order of its names", 0, 1, func(ctx context.Context, args []string) error {
		machine, path, err := onMachine(append(args, ".")[0])
		if err != nil {
			return err
		} else if limit < 0 {
			return usage("--limit is negative; give a number of entries")
		}
		out, count := a.newStreamedListing(), 0
		for more := true; more; {
			ask := proto.ListDirArgs{Path: path, After: proto.Path(after)}
			if limit > 0 {
				ask.Limit = min(limit-count, proto.MaxListing)
			}
			page, err := a.client.ListDir(ctx, machine, ask)
			if err != nil {
				return out.end(err)
			}
			for _, f := range page.Files {
				out.add(f, fmt.Sprintf("%s %8s  %s  %s%s%s", modeText(f), when(f.Type == proto.TypeFile, proto.FormatSize(f.Size)), f.Modified.Local().Format("2006-01-02 15:04"),
					f.Name.Show(), when(f.Type == proto.TypeDir, "/"), when(f.Type == proto.TypeLink, " -> "+f.Link.Show())))
			}
			count += len(page.Files)
			more, after = string(page.Next) > after, string(page.Next)
			if more && limit > 0 && count >= limit {
				defer note("purser: %d more; --after %s lists them", page.Left, shellWord(page.Next))
				break
			}
		}
		if count == 0 && !a.json {
			note("Nothing is there.")
		}
		return out.end(nil)
	})
	cmd.Flags().IntVar(&limit, "limit", 0, "list at most `N` entries")
	cmd.Flags().StringVar(&after, "after", "", "begin after this `name`")
	return alias(cmd, "list")
}

// shellWord writes a name so that it can be pasted into a command.
func shellWord(name proto.Path) string {
	if shown := name.Show(); shown != string(name) {
		return shown
	}
	return proto.Quote(string(name))
}

func (a *app) statCommand() *cobra.Command {
	var link bool
	cmd := a.command("stat [MACHINE:]PATH", "Describe a file or a folder", 1, 1, func(ctx context.Context, args []string) error {
		machine, path, err := onMachine(args[0])
		if err != nil {
			return err
		}
		f, err := a.client.Stat(ctx, machine, proto.PathArgs{Path: path, Link: link})
		if err != nil {
			return err
		}
		return a.result(f, fmt.Sprintf("path      %s\ntype      %s%s\n%smode      %04o (%s)\nmodified  %s", f.Path.Show(), proto.Clean(string(f.Type), proto.MaxName), when(f.Link != "", " to "+f.Link.Show()),
			when(f.Type == proto.TypeFile, fmt.Sprintf("size      %d%s\n", f.Size, when(f.Size >= 1000, " ("+proto.FormatSize(f.Size)+")"))), uint16(f.Mode), modeText(f), f.Modified.Local().Format(time.RFC3339)))
	})
	cmd.Flags().BoolVar(&link, "link", false, "describe a link itself, and not what it leads to")
	return cmd
}

func (a *app) catCommand() *cobra.Command {
	var part proto.CatArgs
	cmd := a.command("cat [MACHINE:]PATH", "Print a file, or a part of it; on a terminal, with its control characters spelled out", 1, 1, func(ctx context.Context, args []string) error {
		return a.cat(ctx, args[0], part)
	})
	cmd.Flags().Int64Var(&part.From, "from", 0, "start at this byte `offset`; negative counts from the end")
	cmd.Flags().Int64Var(&part.Limit, "limit", 0, fmt.Sprintf("print at most so many `bytes` (default: all, or with --json %d MiB)", proto.MaxRequest>>20))
	return cmd
}

func (a *app) cat(ctx context.Context, arg string, part proto.CatArgs) (err error) {
	var machine string
	if machine, part.Path, err = onMachine(arg); err != nil {
		return err
	} else if a.json {
		return a.catJSON(ctx, machine, part)
	} else if !isTerminal(os.Stdout) {
		_, err = a.client.Cat(ctx, machine, part, a.out)
		return err
	}
	out := &spelledOut{w: a.out}
	_, err = a.client.Cat(ctx, machine, part, out)
	return cmp.Or(err, out.Close())
}

func (a *app) catJSON(ctx context.Context, machine string, part proto.CatArgs) (err error) {
	if part.Limit = cmp.Or(part.Limit, proto.MaxRequest); part.Limit > proto.MaxRequest {
		return proto.Errorf(proto.CodeTooLarge, "--json prints at most %d MiB at once; lower --limit, and go on from next_offset", proto.MaxRequest>>20)
	}
	var content bytes.Buffer
	var page struct {
		proto.File
		Offset     int64  `json:"offset"`
		NextOffset int64  `json:"next_offset"`
		Text       string `json:"text"`
		Data       []byte `json:"data,omitempty"` // in place of text that is not UTF-8
	}
	if page.File, err = a.client.Cat(ctx, machine, part, &content); err != nil {
		return err
	}
	page.Offset, _ = part.Span(page.Size)
	if page.NextOffset, page.Data = page.Offset+int64(content.Len()), content.Bytes(); utf8.Valid(page.Data) {
		page.Text, page.Data = content.String(), nil
	}
	return a.printJSON(page)
}

func (a *app) searchFilesCommand() *cobra.Command {
	var find proto.FindArgs
	cmd := a.command("search [MACHINE:]PATH [REGEX] [--name GLOB]", "Find files below a folder by name, or their lines by content", 1, 2, func(ctx context.Context, args []string) (err error) {
		var machine string
		if machine, find.Path, err = onMachine(args[0]); err != nil {
			return err
		}
		find.Pattern = strings.Join(args[1:], "")
		out := a.newStreamedListing()
		result, err := a.client.Find(ctx, machine, find, func(matches []proto.Match) error {
			for _, m := range matches {
				out.add(m, located(machine, m.Path)+when(m.Type == proto.TypeDir, "/")+when(m.Line > 0, fmt.Sprintf(":%d:%s", m.Line, proto.SpellOut(m.Text))))
			}
			return out.Flush()
		})
		if err = out.end(err); err != nil {
			return err
		}
		if result.Cut {
			note("purser: there are more than these %d; raise --limit, or narrow the search", out.count)
		}
		if result.Unreadable > 0 {
			note("purser: %d could not be read, and were not searched", result.Unreadable)
		}
		if out.count == 0 && result.Binary > 0 {
			note("purser: nothing matches; files that are not text (%d) were passed over", result.Binary)
		}
		if out.count == 0 {
			return exitWith{code: 1}
		}
		return nil
	})
	cmd.Long = cmd.Short + ". It exits 1 if it finds nothing."
	cmd.Flags().StringVar((*string)(&find.Name), "name", "", "only names that match this `glob`, or hold this text, in any letter case")
	cmd.Flags().BoolVarP(&find.IgnoreCase, "ignore-case", "i", false, "ignore letter case in the content")
	cmd.Flags().BoolVarP(&find.Fixed, "fixed-strings", "F", false, "take REGEX as plain text")
	cmd.Flags().IntVar(&find.Limit, "limit", 1000, "stop after `N` matches")
	return alias(cmd, "find", "grep")
}

// eachPath changes each path in turn, and stops at the first that fails. With --json it prints an object for each.
func (a *app) eachPath(args []string, change func(machine string, path proto.Path) (proto.File, error)) error {
	for _, arg := range args {
		machine, path, err := onMachine(arg)
		if err != nil {
			return err
		}
		f, err := change(machine, path)
		if err == nil {
			err = a.result(f, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) mkdirCommand() *cobra.Command {
	var parents bool
	cmd := a.command("mkdir [MACHINE:]PATH…", "Make folders", 1, -1, func(ctx context.Context, args []string) error {
		return a.eachPath(args, func(machine string, path proto.Path) (proto.File, error) {
			return a.client.Mkdir(ctx, machine, proto.MkdirArgs{Path: path, Parents: parents})
		})
	})
	cmd.Flags().BoolVarP(&parents, "parents", "p", false, "make those above it too, and accept one that exists")
	return cmd
}

func (a *app) mvCommand() *cobra.Command {
	var force bool
	cmd := a.command("mv [MACHINE:]PATH [MACHINE:]TO", "Rename a file or a folder, or move it into a folder on the same machine", 2, 2, func(ctx context.Context, args []string) error {
		return a.eachPath(args[:1], func(machine string, path proto.Path) (proto.File, error) {
			other, to, err := onMachine(args[1])
			if other == "" && machine != "" && strings.HasPrefix(args[1], "/") { // a whole path can only be on the same one
				other = machine
			}
			if err != nil {
				return proto.File{}, err
			} else if other != machine && (!a.client.IsLocal(ctx, other) || !a.client.IsLocal(ctx, machine)) {
				return proto.File{}, usage("mv stays on one machine; write both as MACHINE:PATH, or copy with `purser files get` and `put`")
			}
			return a.client.Move(ctx, machine, proto.MoveArgs{Path: path, To: to, Force: force})
		})
	})
	cmd.Flags().BoolVarP(&force, "force", "f", false, "replace a file that is there")
	return alias(cmd, "move", "rename")
}

func (a *app) rmCommand() *cobra.Command {
	var recursive bool
	cmd := a.command("rm [MACHINE:]PATH…", "Remove files, links and empty folders", 1, -1, func(ctx context.Context, args []string) error {
		return a.eachPath(args, func(machine string, path proto.Path) (proto.File, error) {
			return a.client.Remove(ctx, machine, proto.RemoveArgs{Path: path, Recursive: recursive})
		})
	})
	cmd.Flags().BoolVarP(&recursive, "recursive", "r", false, "remove a folder with all that it holds")
	return alias(cmd, "remove")
}
