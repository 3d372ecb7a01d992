package config

import (
	"fmt"

	"github.com/purserhq/purser/cmd/internal/claws"
	"github.com/purserhq/purser/proto"
)

const knownClaws = "[claws] exec_timeout, poll_limit, max_events, max_output, max_copy"

// clawsTable is the table [claws].
type clawsTable struct {
	ExecTimeout age        `toml:"exec_timeout"`
	PollLimit   pageLength `toml:"poll_limit"`
	MaxEvents   count      `toml:"max_events"`
	MaxOutput   outputSize `toml:"max_output"`
	MaxCopy     size       `toml:"max_copy"`
}

func defaultClaws() clawsTable {
	c := claws.DefaultConfig()
	return clawsTable{age{c.ExecTimeout}, pageLength{c.PollLimit}, count{c.MaxEvents}, outputSize{c.MaxOutput}, size{c.MaxCopy}}
}

func (t clawsTable) config() claws.Config {
	return claws.Config{ExecTimeout: t.ExecTimeout.length, PollLimit: t.PollLimit.n, MaxEvents: t.MaxEvents.n, MaxOutput: t.MaxOutput.bytes, MaxCopy: t.MaxCopy.bytes}
}

// pageLength is a number of events that a daemon gives at once.
type pageLength struct{ n int }

func (p *pageLength) UnmarshalText(text []byte) (err error) {
	p.n, err = wholeUpTo(text, proto.MaxEvents)
	return err
}

// outputSize is an amount of a command's output that an event can hold.
type outputSize struct{ bytes int }

func (o *outputSize) UnmarshalText(text []byte) error {
	n, ok := bytesIn(text)
	if !ok || n < 1 || n > proto.MaxEventOutput {
		return fmt.Errorf("%q is not a size from 1B to 1MiB; write one like \"256KiB\"", text)
	}
	o.bytes = int(n)
	return nil
}
