package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon/internal/product"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// maxProductTargets bounds a listing.
const maxProductTargets = 4096

func productOperations() []operation {
	return []operation{
		row(proto.OpProductList, onVisiblePanes, access.View, (*call).listProducts),
		// What more than view means is for the product to say.
		{name: proto.OpProductOpen, scope: onTarget, need: access.View, serve: (*call).openProduct, aim: (*call).aimAtProduct},
	}
}

// aimAtProduct does not look whether the target is served: no product is dialled for a caller who is not admitted.
func (c *call) aimAtProduct() (aim, error) {
	var args proto.ProductArgs
	if err := c.args(&args); err != nil {
		return aim{}, err
	}
	target, err := access.ParseTarget(string(args.Target))
	switch _, name := target.Split(); {
	case err != nil || !target.Product() || name == "*":
		return aim{}, proto.Errorf(proto.CodeInvalid, "%.80q is not one target of a product's; write KIND:NAME, with a kind that `purser products` lists", args.Target)
	case len(args.Params) > proto.MaxProductParams:
		return aim{}, proto.Errorf(proto.CodeTooLarge, "the parameters are over the limit of %d KiB; send the rest in messages", proto.MaxProductParams>>10)
	}
	hint := "`purser products` lists what is"
	if !c.who.Local {
		hint = "`purser products --machine " + c.d.team.identity().name + "` lists what you can see there"
	}
	return aim{target: target, absent: proto.Errorf(proto.CodeNotFound, "%.200s is not served on this machine; %s", target, hint)}, nil
}

// heldOn returns what the caller holds on a product's target. Operate is the machine's, and no product hears of it.
func (c *call) heldOn(target access.Target) access.Caps {
	return c.d.gate.Decide(c.who, access.View, target).Held & target.Grantable()
}

func (c *call) listProducts(ctx context.Context) error {
	served, err := c.served(ctx)
	if err != nil {
		return err
	}
	return c.reply(served[:min(len(served), maxProductTargets)])
}

// served lists, in order, the live products' targets that the caller may see, each under the product that would serve it.
func (c *call) served(ctx context.Context) ([]proto.ProductTarget, error) {
	live, err := c.d.products.Survey(ctx)
	if err != nil {
		return nil, err
	}
	served, seen := []proto.ProductTarget{}, map[access.Target]bool{}
	consider := func(target access.Target, beyond access.Caps) {
		if held := c.heldOn(target); held&^beyond != 0 && !seen[target] {
			if i := slices.IndexFunc(live, func(p product.Product) bool { return p.Serves(target) }); i >= 0 {
				served, seen[target] = append(served, proto.ProductTarget{Target: target, Product: live[i].Name, Caps: held}), true
			}
		}
	}
	for _, p := range live {
		for _, target := range targetsOf(p) {
			consider(target, 0)
		}
	}
	// Of a product that takes any name, a caller is also shown the names that they were given more on.
	for _, grant := range c.d.gate.Grants() {
		if kind, _ := grant.On.Split(); grant.On.Product() {
			consider(grant.On, c.heldOn(access.Target(kind+":*")))
		}
	}
	slices.SortFunc(served, func(a, b proto.ProductTarget) int { return cmp.Compare(a.Target, b.Target) })
	return served, nil
}

func (c *call) servedKinds(ctx context.Context) ([]string, error) {
	served, err := c.served(ctx)
	kinds := make([]string, len(served))
	for i, s := range served {
		kinds[i], _ = s.Target.Split()
	}
	return slices.Compact(kinds), err
}

func targetsOf(p product.Product) (targets []access.Target) {
	names := p.Names
	if len(names) == 0 {
		names = []string{"*"}
	}
	for _, kind := range p.Kinds {
		for _, name := range names {
			targets = append(targets, access.Target(kind+":"+name))
		}
	}
	return targets
}

// productChanged records that a product has come or gone, and has the server told what is served now.
func (d *Daemon) productChanged(p product.Product, live bool) {
	var on strings.Builder
	for _, target := range targetsOf(p) {
		if on.WriteString(" " + string(target)); on.Len() > maxRecorded {
			break
		}
	}
	e := audit.Entry{Event: audit.ProductDown, On: proto.Clean(on.String(), maxRecorded), Detail: p.Name}
	if live {
		e.Event = audit.ProductUp
	}
	d.audit.Record(e)
	d.changes.raise()
}
