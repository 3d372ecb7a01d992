package client

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
)

const (
	pinsFile   = "pins.json"
	pinsFormat = 1
)

// pins is what this home has seen for itself, and so need not take the server's word for.
type pins struct {
	Machines []hostPin `json:"machines"`
	// Logs holds the last verified head of each team's audit log.
	Logs map[string]audit.Head `json:"logs"`
}

type hostPin struct {
	Team        string `json:"team"`
	ID          string `json:"id"`
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

func (c *Client) pins() (pins, error) {
	p, _, err := home.Load[pins](c.home.Path(pinsFile), pinsFormat)
	if p.Logs == nil {
		p.Logs = map[string]audit.Head{}
	}
	return p, err
}

func (c *Client) changePins(change func(*pins) error) error {
	return c.home.Locked(func() error {
		p, err := c.pins()
		if err == nil {
			err = change(&p)
		}
		if err != nil {
			return err
		}
		return home.Save(c.home.Path(pinsFile), pinsFormat, p)
	})
}

// Described is a description whose signature has been verified.
type Described struct {
	proto.Description
	Fingerprint string `json:"fingerprint"`
	// Known says that the key was pinned before. If not, it is now.
	Known bool `json:"known"`
	// Signed lets another program verify it again.
	Signed proto.SignedDescription `json:"signed"`
}

// Describe asks a machine to describe itself, over a fresh nonce. It pins the machine's key on first
// use, and from then on refuses another under the same id or name, with [proto.CodeUnverified]. trust
// is the fingerprint of a key to accept in place of the pinned one, or empty.
func (c *Client) Describe(ctx context.Context, machine, trust string) (d Described, err error) {
	nonce := rand.Text()
	if d.Signed, err = call[proto.SignedDescription](ctx, c, proto.OpDescribe, machine, "", proto.DescribeArgs{Nonce: nonce}); err != nil {
		return Described{}, err
	}
	if d.Description, err = d.Signed.Verify(nonce); err != nil {
		return Described{}, err
	}
	clean(&d.ID, &d.Name, &d.OS, &d.Version)
	cleanAll(d.Operations)
	cleanAll(d.Kinds)
	switch d.Fingerprint = d.Signed.Fingerprint(); {
	case machine != "" && machine != d.Name && machine != d.ID:
		return Described{}, proto.Errorf(proto.CodeUnverified, "you asked for %s, and %s answered; tell whoever runs the server", machine, d.Name)
	case trust != "" && trust != d.Fingerprint:
		return Described{}, proto.Errorf(proto.CodeUnverified, "the host key of %s is %s, not the one that you gave; check it with `purser describe` on that machine", d.Name, d.Fingerprint)
	case c.IsLocal(ctx, machine): // its own socket needs no pin
		d.Known = true
		return d, nil
	}
	me, err := c.membership()
	if err != nil {
		return Described{}, err
	}
	seen := hostPin{me.Team, d.ID, d.Name, d.Fingerprint}
	if err := c.changePins(func(p *pins) error {
		same := func(old hostPin) bool { return old.Team == seen.Team && (old.ID == seen.ID || old.Name == seen.Name) }
		for _, old := range p.Machines {
			if same(old) && old.Fingerprint != seen.Fingerprint && trust == "" {
				return proto.Errorf(proto.CodeUnverified, "the host key of %s has changed from the pinned %s, so this may be another machine; if it was reinstalled or replaced, run `purser describe` on it and give its fingerprint to --trust here",
					d.Name, old.Fingerprint)
			}
			d.Known = d.Known || same(old) && old.Fingerprint == seen.Fingerprint
		}
		p.Machines = append(slices.DeleteFunc(p.Machines, same), seen)
		return nil
	}); err != nil {
		return Described{}, err
	}
	return d, nil
}
