package server

import (
	"context"
	"errors"
	"log/slog"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// RecoverSettings says whom to let back in.
type RecoverSettings struct {
	// Data and Database are as in Settings.
	Data, Database string
	// Member is a name or an id. If it is empty the team must have one active owner, who is meant.
	Member string
	// KeepDevices leaves the member's other devices working once the code is used.
	KeepDevices bool
}

// Recover makes a code for a member who has lost every device. Being able to write the database is
// all the authority that it needs, and the server may be running or not. Every error is a *proto.Error.
func Recover(ctx context.Context, settings RecoverSettings) (proto.Invite, error) {
	s, err := openBeside(ctx, settings)
	if err != nil {
		return proto.Invite{}, err
	}
	defer s.Close()
	var invite proto.Invite
	t, err := team.Open(ctx, s, clock.System{}, slog.New(slog.DiscardHandler))
	if err == nil {
		invite, err = t.Recover(ctx, settings.Member, settings.KeepDevices)
	}
	if _, explained := errors.AsType[*proto.Error](err); err != nil && !explained {
		err = proto.Errorf(proto.CodeFailed, "cannot use the team's database (%s); check --data or --db, and that a server has run there", proto.Clean(err.Error(), 300))
	}
	if err != nil {
		return proto.Invite{}, err
	}
	return invite, nil
}

func openBeside(ctx context.Context, settings RecoverSettings) (*store.Store, error) {
	if settings.Database != "" {
		return store.OpenPostgres(ctx, settings.Database, store.Beside)
	}
	f, err := findTeam(settings.Data)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, f.path(databaseFile))
}
