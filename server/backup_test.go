package server

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

func TestALiveSQLiteBackupIsRestored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.stop()
	w.start()
	before, epoch, file := w.readAll(), w.server.team.Epoch, filepath.Join(t.TempDir(), "a backup?#%.db")
	check(t, Backup(t.Context(), w.data, file))
	same(t, must(os.Stat(file)).Mode().Perm(), 0o600)
	same(t, len(must(os.ReadDir(filepath.Dir(file)))), 1)
	refused(t, Backup(t.Context(), w.data, file), proto.CodeExists, "new file")
	refused(t, Backup(t.Context(), w.data, filepath.Join(file, "under")), proto.CodeFailed, "folder")
	refused(t, Backup(t.Context(), t.TempDir(), file), proto.CodeNotFound, "no team")
	refused(t, failure(Restore(t.Context(), w.data, file)), proto.CodeExists, "another server")
	w.add("late", proto.RoleMember)

	var replaced []string
	for range 2 { // a second restore of one file must outrank the first
		w.stop()
		replaced = append(replaced, must(Restore(t.Context(), w.data, file)))
		w.start()
		if same(t, w.readAll(), before); w.server.team.Epoch <= epoch {
			t.Errorf("the epoch went from %d to %d", epoch, w.server.team.Epoch)
		}
		epoch = w.server.team.Epoch
	}
	same(t, strings.Contains(w.read("owner", proto.RouteAudit), "team.restore"), true)
	w.stop()
	must(Restore(t.Context(), w.data, replaced[0]))
	w.start()
	same(t, strings.Contains(w.read("owner", proto.RouteMembers), `"late"`), true)
}

func TestABadSQLiteBackupChangesNothing(t *testing.T) {
	f, dir := newFixture(t), t.TempDir()
	f.stop()
	write := func(name string, data []byte) string {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	check(t, Backup(t.Context(), f.data, filepath.Join(dir, "good")))
	good, before := must(os.ReadFile(filepath.Join(dir, "good"))), f.stored()
	future := write("future", good)
	db := must(sql.Open("sqlite3", future))
	must(db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`))
	check(t, db.Close())
	for file, code := range map[string]proto.Code{
		filepath.Join(dir, "missing"):     proto.CodeNotFound,
		dir:                               proto.CodeInvalid,
		write("empty", nil):               proto.CodeInvalid,
		write("text", []byte("hello\n")):  proto.CodeInvalid,
		write("torn", good[:len(good)/2]): proto.CodeInvalid,
		future:                            proto.CodeProtocol,
	} {
		refused(t, failure(Restore(t.Context(), f.data, file)), code, file)
		same(t, f.stored() == before, true)
	}
}
