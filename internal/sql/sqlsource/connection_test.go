package sqlsource_test

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/test/testenv"
)

func TestConnectionErrors(t *testing.T) {
	on(t, servers, func(d *database) {
		u, err := url.Parse(d.url)
		d.must(err)
		u.User = url.UserPassword(u.User.Username(), "t@s/t#1?%:!")
		err = d.pool(u.String()).PingContext(d.Context())
		if d.refused(err, "check the user and password"); strings.Contains(err.Error(), "t@s") || strings.Contains(err.Error(), "t%40s") {
			d.Errorf("%v shows the password", err)
		}
		d.refused(d.pool(d.url+"_absent").PingContext(d.Context()), "_absent", "the URL")

		proxy := testenv.Proxy(d, d.url)
		proxy.Silence()
		if err := d.pool(proxy.URL).PingContext(d.Context()); err == nil || reel.IsPermanent(err) || !strings.Contains(err.Error(), "check the host and port") {
			d.Errorf("want an error to retry, got %v", err)
		}
	})
}

func TestConnectionCutMidResult(t *testing.T) {
	on(t, servers, func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, body text)`)
		d.insert("t", 500, func(i int) string { return fmt.Sprintf("%d, '%0200[1]d'", i) })
		proxy := testenv.Proxy(d, d.url)
		f := d.follow(d.sourceOn(d.pool(proxy.URL), options{Table: "t"}), 0)
		proxy.CutAfter(120 * 220)
		if _, err := f.try(); err == nil || reel.IsPermanent(err) {
			d.Fatalf("want an error to retry, got %v", err)
		}
		proxy.Restore()
		if got := f.drain(); len(got) != 500 {
			d.Errorf("got %d rows", len(got))
		}
	})
}

func TestSilentServer(t *testing.T) {
	on(t, servers, func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY)`)
		proxy := testenv.Proxy(d, d.url)
		f := d.follow(d.sourceOn(d.pool(proxy.URL), options{Table: "t"}), 0)
		proxy.Silence()
		if _, err := f.try(); !errors.Is(err, sqldb.ErrSilent) || reel.IsPermanent(err) {
			d.Fatalf("want silence, got %v", err)
		}
		d.exec(`INSERT INTO t VALUES (1)`)
		proxy.Restore()
		d.equal(f.drain(), `{"id":1}`)
	})
}

func TestIdleConnectionDropped(t *testing.T) {
	on(t, mysqls, func(d *database) {
		d.exec(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
		var timeout, id int
		d.must(d.pool(d.url).QueryRowContext(d.Context(), "SELECT @@wait_timeout").Scan(&timeout))
		db := d.pool(d.url + "?wait_timeout=1")
		f := d.follow(d.sourceOn(db, options{Table: "t"}), 0)
		d.must(db.QueryRowContext(d.Context(), "SELECT CONNECTION_ID()").Scan(&id))
		testenv.Eventually(d, "the server to drop the connection", func() bool {
			return len(testenv.MySQLSessions(d, d.admin, "id = ? AND time < 20", id)) == 0
		})
		d.equal(f.drain(), `{"id":1}`)
		var lowered int
		d.must(db.QueryRowContext(d.Context(), "SELECT @@wait_timeout").Scan(&lowered))
		d.equal([]string{fmt.Sprint(timeout, lowered)}, "20 1")
	})
}

func TestSQLiteFiles(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		journal := func(url string) (mode string) {
			d.must(d.pool(url).QueryRowContext(d.Context(), "PRAGMA journal_mode").Scan(&mode))
			return mode
		}
		d.exec(`CREATE TABLE t (id integer PRIMARY KEY)`)
		d.describe(options{Table: "t"})
		path := filepath.Join(d.TempDir(), "a b#%41?.db")
		_, err := d.sourceOn(d.pool("sqlite:"+path), options{Table: "t"}).Describe(d.Context())
		d.refused(err, path, "check the path")
		if _, err := os.Stat(path); err == nil {
			d.Error("reading created the file")
		}
		d.equal([]string{journal(d.url), journal("sqlite:" + path)}, "delete", "wal")
		_, err = os.Stat(path)
		d.must(err)
	})
}
