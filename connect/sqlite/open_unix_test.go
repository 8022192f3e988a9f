//go:build unix

package sqlite_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/connect/sqlite"
	"github.com/reel/reel/internal/test/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *sql.DB {
	db, err := sqlite.Open(url)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// SQLite's documentation of synchronous: in DELETE mode, only EXTRA (3) syncs the
// folder once the journal is gone, without which a power cut can undo the commit.
func TestCommitsOutlastAPowerCut(t *testing.T) {
	url := testenv.SQLite(t)
	_, err := testenv.Open(t, url).Exec("CREATE TABLE t (id int)")
	check(t, err)
	var mode, synchronous string
	check(t, open(t, url).QueryRow("SELECT * FROM pragma_journal_mode, pragma_synchronous").Scan(&mode, &synchronous))
	if mode != "delete" || synchronous != "3" {
		t.Errorf("journal_mode is %s and synchronous %s", mode, synchronous)
	}
}

func TestAnotherUsersDatabase(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two other users")
	}
	const owner, reader, group = 61001, 61002, 61003
	as := func(user int, work func()) {
		check(t, syscall.Seteuid(user))
		defer func() { check(t, syscall.Seteuid(0)) }()
		work()
	}
	for name, c := range map[string]struct {
		journal        string
		file, folder   os.FileMode
		inUse, refused bool
	}{
		"closed":           {"WAL", 0o644, 0o777, false, true},
		"in use":           {"WAL", 0o644, 0o777, true, false},
		"no WAL":           {"DELETE", 0o644, 0o777, false, false},
		"open to all":      {"WAL", 0o666, 0o777, false, false},
		"group not handed": {"WAL", 0o664, 0o777, false, true},
		"shared group":     {"WAL", 0o664, 0o777 | os.ModeSetgid, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			path := filepath.Join(folder, "app.db")
			app := testenv.Open(t, "sqlite:"+path)
			app.SetMaxIdleConns(0)
			_, err := app.Exec("PRAGMA journal_mode = " + c.journal + "; CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
			for _, err := range []error{err, os.Chown(path, owner, group), os.Chmod(path, c.file), os.Chown(folder, owner, group),
				os.Chmod(folder, c.folder), os.Chmod(filepath.Dir(folder), 0o755)} {
				check(t, err)
			}
			if c.inUse {
				app.SetMaxIdleConns(1)
				_, err = app.Exec("SELECT * FROM t")
				check(t, err)
			}
			as(reader, func() { err = open(t, "sqlite:"+path).QueryRow("SELECT id FROM t").Scan(new(int)) })
			if !c.refused {
				check(t, err)
				return
			}
			if !reel.IsPermanent(err) || !strings.Contains(err.Error(), "run reel as that user") {
				t.Errorf("got %v, want a refusal", err)
			}
			if left, _ := filepath.Glob(path + "-*"); left != nil {
				t.Errorf("%v are left", left)
			}
			as(owner, func() { _, err = app.Exec("INSERT INTO t VALUES (2)") })
			check(t, err)
		})
	}
}
