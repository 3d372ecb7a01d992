package config

import (
	"fmt"

	"github.com/purserhq/purser/cmd/internal/claws"
	"github.com/purserhq/purser/proto"
)

// clawsTable is the table [claws].
type clawsTable struct {
	ExecTimeout age        `toml:"exec_timeout"` // For a [Claws](claws.md) `exec` with no `timeoutMs`.
	PollLimit   pageLength `toml:"poll_limit"`   // Events in one reply, up to 1,000<!--proto.MaxEvents-->.
	MaxEvents   count      `toml:"max_events"`   // How far back `poll` reaches. `events.keep` bounds that too.
	MaxOutput   outputSize `toml:"max_output"`   // Of one command, in `exec` and `poll`, up to 1 MiB<!--proto.MaxEventOutput-->.
	MaxCopy     size       `toml:"max_copy"`     // Of each `logPath`.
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
