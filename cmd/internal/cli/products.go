package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) productCommands() []*cobra.Command {
	var machine string
	products := a.lister("products", "List what a machine's products serve, as far as you may see it", func(ctx context.Context, _ []string) error {
		if err := oneMachine(machine); err != nil {
			return err
		}
		served, err := a.client.Products(ctx, machine)
		if err != nil {
			return err
		}
		return listing(a, served, "No product serves anything that you can see. `purser browser serve PROFILE` starts one.", "TARGET PRODUCT CAPS", func(t proto.ProductTarget) []string {
			return []string{string(t.Target), t.Product, t.Caps.Strongest().String()}
		})
	})
	products.PersistentFlags().StringVar(&machine, "machine", "", "ask this `machine`")
	products.AddCommand(a.openProductCommand(&machine))
	return []*cobra.Command{products, a.browserCommand()}
}

func oneMachine(machine string) error {
	if client.IsGlob(machine) {
		return usage("this works on one machine; name it")
	}
	return nil
}

func (a *app) openProductCommand(machine *string) *cobra.Command {
	var params string
	cmd := a.command("open KIND:NAME", "Send a product each line of standard input, and print each of its messages as a line", 1, 1, func(ctx context.Context, args []string) error {
		if err := oneMachine(*machine); err != nil {
			return err
		} else if params != "" && !json.Valid([]byte(params)) {
			return usage(`--params is not JSON; write it like '{"page":2}'`)
		}
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		stream, err := a.client.OpenProduct(ctx, *machine, proto.ProductArgs{Target: access.Target(args[0]), Params: json.RawMessage(params)})
		if err != nil {
			return err
		}
		defer stream.Close()
		go func() { // a read of standard input cannot be stopped, and ends with the process
			if err := sendLines(stream, os.Stdin); err != nil {
				fail(err)
			}
		}()
		return a.printMessages(stream)
	})
	cmd.Flags().StringVar(&params, "params", "", "give the product this `JSON`")
	return cmd
}

// sendLines returns only an error of the input. If the stream ends, its reader hears why.
func sendLines(stream *client.ProductStream, input io.Reader) error {
	tooLong := proto.Errorf(proto.CodeTooLarge, "a line is over the limit of %d KiB for a message; send shorter ones", proto.MaxProductMessage>>10)
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, proto.MaxProductMessage+len("\r\n"))
	for n := 1; lines.Scan(); n++ {
		if len(lines.Bytes()) > proto.MaxProductMessage {
			return tooLong
		} else if !utf8.Valid(lines.Bytes()) {
			return usage("line %d is not UTF-8, and a product takes only text; convert or encode it", n)
		} else if stream.Send(lines.Text()) != nil {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return tooLong
	} else if lines.Err() == nil {
		_ = stream.CloseSend()
	}
	return lines.Err()
}

func (a *app) printMessages(stream *client.ProductStream) error {
	terminal := isTerminal(os.Stdout)
	for {
		message, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case a.json:
			err = a.printJSON(struct {
				Message string `json:"message"`
			}{message})
		case terminal:
			_, err = io.WriteString(a.out, proto.Clean(message, proto.MaxProductMessage)+"\n")
		default:
			_, err = io.WriteString(a.out, message+"\n")
		}
		if err != nil {
			return err
		}
	}
}
