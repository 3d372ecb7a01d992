package daemon

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"runtime"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	hostKeyFile   = "host-key.json"
	hostKeyFormat = 1
)

// loadHostKey reads the machine's key, making one at first.
func (d *Daemon) loadHostKey() (ed25519.PrivateKey, error) {
	type stored struct {
		Seed []byte `json:"ed25519_seed"`
	}
	path := d.settings.Home.Path(hostKeyFile)
	switch s, found, err := home.Load[stored](path, hostKeyFormat); {
	case err != nil:
		return nil, err
	case found && len(s.Seed) != ed25519.SeedSize:
		return nil, fmt.Errorf("%s is damaged; restore it, or move it away and tell those who pinned the key", path)
	case found:
		return ed25519.NewKeyFromSeed(s.Seed), nil
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err == nil {
		err = home.Save(path, hostKeyFormat, stored{key.Seed()})
	}
	return key, err
}

// keptOnSuccess is sync.OnceValues, but for trying again after an error.
func keptOnSuccess[T any](load func() (T, error)) func() (T, error) {
	var mu sync.Mutex
	var kept T
	loaded := false
	return func() (_ T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if !loaded {
			kept, err = load()
			loaded = err == nil
		}
		return kept, err
	}
}

func (c *call) describeMachine(ctx context.Context) error {
	var args proto.DescribeArgs
	if err := c.args(&args); err != nil {
		return err
	} else if n := len(args.Nonce); n < proto.MinNonce || n > proto.MaxNonce {
		return proto.Errorf(proto.CodeInvalid, "a nonce has %d to %d bytes; make one at random", proto.MinNonce, proto.MaxNonce)
	}
	kinds, err := c.servedKinds(ctx)
	if err != nil {
		return err
	}
	machine := c.d.team.identity()
	description := proto.Description{
		Nonce: args.Nonce, ID: machine.id, Name: machine.name, OS: runtime.GOOS + "/" + runtime.GOARCH,
		Version: c.d.settings.Version, Protocol: proto.Level, Kinds: kinds,
	}
	for _, op := range operations() {
		description.Operations = append(description.Operations, op.name)
	}
	key, err := c.d.hostKey()
	if err != nil {
		return err
	}
	signed, err := description.Sign(key)
	if err != nil {
		return err
	}
	return c.reply(signed)
}
