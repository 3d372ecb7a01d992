package demo

import (
	"context"
	"fmt"
	"os"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

// stage sets the scene. ada, at the console, keeps laptop and build; grace keeps db. Each has shared
// a pane with the other.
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
	}{
		{laptop, "deploy", "deploy.sh"},
		{laptop, "shell", "shell.sh"},
		{build, "compile", "compile.sh"},
		{build, "tests", "tests.sh"},
		{db, "migrate", "migrate.sh"},
		{db, "private", "shell.sh"}, // never granted, so never listed
	} {
		args := proto.NewArgs{Name: p.name, Command: []string{"sh", p.script}, BaseEnv: os.Environ(), Size: proto.Size{Cols: 80, Rows: 24}}
		if _, err := p.on.NewPane(ctx, "", args); err != nil {
			return nil, fmt.Errorf("starting %s: %w", p.name, err)
		}
	}

	if _, err := laptop.Grant(ctx, proto.GrantRequest{To: "grace", Caps: access.Control, On: access.Pane("deploy")}); err != nil {
		return nil, err
	}
	_, err = db.Grant(ctx, proto.GrantRequest{To: "ada", Caps: access.Observe, On: access.Pane("migrate"), History: true})
	return laptop, err
}
