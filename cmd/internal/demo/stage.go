package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// stage sets the scene. ada, at the console, keeps laptop and build; grace keeps db. Each has shared
// a pane with the other, and grace has claimed the agent's question.
// linus, who keeps no machine, watches the tests with the group oncall, and asks to type there.
func (f *fleet) stage(ctx context.Context) (*client.Client, error) {
	laptop, err := f.join(ctx, f.server.Hosting().OwnerCode, "ada", "laptop")
	if err != nil {
		return nil, err
	}
	invite := func(request proto.InviteRequest, machine string) (*client.Client, error) {
		invite, err := laptop.Invite(ctx, request)
		if err != nil {
			return nil, err
		}
		return f.join(ctx, invite.Code, "", machine)
	}
	build, err := invite(proto.InviteRequest{Machine: true}, "build")
	if err != nil {
		return nil, err
	}
	db, err := invite(proto.InviteRequest{Name: "grace"}, "db")
	if err != nil {
		return nil, err
	}

	for _, p := range []struct {
		on           *client.Client
		name, script string
		// waits says that it joins the queue, where its place must not be left to chance.
		waits bool
	}{
		{laptop, "deploy", "deploy.sh", true},
		{laptop, "shell", "shell.sh", false},
		{laptop, "api", "api.sh", false},
		{build, "agent", "agent.sh", true},
		{build, "compile", "compile.sh", false},
		{build, "tests", "tests.sh", true},
		{build, "backup", "backup.sh", true},
		{db, "migrate", "migrate.sh", false},
		{db, "private", "shell.sh", false}, // never granted, so never listed
	} {
		args := proto.NewArgs{Name: p.name, Command: []string{"sh", p.script}, BaseEnv: os.Environ(), Size: proto.Size{Cols: 80, Rows: 24}}
		if _, err := p.on.NewPane(ctx, "", args); err != nil {
			return nil, fmt.Errorf("starting %s: %w", p.name, err)
		}
		if err := until(ctx, func() error {
			pane, err := p.on.Pane(ctx, p.name)
			if err == nil && p.waits && !pane.Attention {
				err = fmt.Errorf("%s is not waiting", p.name)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}

	if _, err := laptop.Grant(ctx, proto.GrantRequest{To: "grace", Caps: access.Control, On: access.Pane("deploy")}); err != nil {
		return nil, err
	}
	if _, err := db.Grant(ctx, proto.GrantRequest{To: "ada", Caps: access.Observe, On: access.Pane("migrate"), History: true}); err != nil {
		return nil, err
	}
	if _, err := laptop.Grant(ctx, proto.GrantRequest{Machine: "build", To: "grace", Caps: access.Control, On: access.Pane("agent")}); err != nil {
		return nil, err
	}
	if _, err := db.Claim(ctx, "build/agent", proto.ClaimArgs{}); err != nil {
		return nil, err
	}
	return laptop, f.stageRequest(ctx, laptop)
}

// until tries until there is no error, or ctx ends.
func until(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (f *fleet) stageRequest(ctx context.Context, ada *client.Client) error {
	invite, err := ada.Invite(ctx, proto.InviteRequest{Name: "linus"})
	if err != nil {
		return err
	}
	linus := client.New(home.Dir(filepath.Join(f.dir, "linus")), nil) // he needs no daemon
	if _, err := linus.Join(ctx, invite.Code, client.JoinOptions{NoMachine: true}); err != nil {
		return err
	}
	if _, err := ada.NewGroup(ctx, "oncall", []string{"grace", "linus"}); err != nil {
		return err
	}
	shift := proto.Lifetime{TTLSeconds: (8 * time.Hour).Seconds()}
	if _, err := ada.Grant(ctx, proto.GrantRequest{Machine: "build", To: "group:oncall", Caps: access.Observe, On: access.Pane("tests"), Lifetime: shift}); err != nil {
		return err
	}
	_, err = linus.Request(ctx, proto.GrantRequest{Machine: "build", Caps: access.Control, On: access.Pane("tests"), Note: "I think I know why refund is a cent short"})
	return err
}
