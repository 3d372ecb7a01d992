package server

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// RecoverSettings says whom to let back in.
type RecoverSettings struct {
	// Data is the server's data folder.
	Data string
	// Member is a name or an id. If it is empty the team must have one active owner, who is meant.
	Member string
	// KeepDevices leaves the member's other devices working once the code is used.
	KeepDevices bool
}

// Recover makes a code for a member who has lost every device. Being able to write the data folder is
// all the authority that it needs, and the server may be running or not. Every error is a *proto.Error.
func Recover(ctx context.Context, settings RecoverSettings) (proto.Invite, error) {
	dir, err := filepath.Abs(settings.Data)
	f := &folder{dir: dir} // without its lock, which a running server holds
	found := false
	if err == nil && settings.Data != "" {
		found, err = store.Exists(f.path(databaseFile))
	}
	if err != nil {
		return proto.Invite{}, f.unusable(err)
	} else if !found {
		return proto.Invite{}, proto.Errorf(proto.CodeNotFound, "there is no team in %s; run this on the server's host, and name its data folder with --data", dir)
	}
	s, err := store.Open(ctx, f.path(databaseFile))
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
		err = f.unusable(err)
	}
	if err != nil {
		return proto.Invite{}, err
	}
	return invite, nil
}
