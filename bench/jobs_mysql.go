//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/reel/reel/internal/sql/mysqltls"
)

// A mysqlCopy is a database on MySQL for a dataset's events.
type mysqlCopy struct {
	*dataset
	db database
}

// client uses TLS when reel does, as the server's URL says.
func (m mysqlCopy) client(ctx context.Context, args ...string) *exec.Cmd {
	at := m.db.address
	security, _ := mysqltls.Take(at.Query()) // reel has opened the URL
	cmd := command(ctx, "mysql", append([]string{"--no-defaults", "--protocol=tcp", "-h", at.Hostname(), "-P", at.Port(),
		"-u", at.User.Username(), "--ssl-mode=" + string(security.Mode), "--get-server-public-key", "--init-command=SET time_zone = '+00:00'",
		"--database", m.db.name()}, args...)...)
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+m.db.password())
	return cmd
}

func (m mysqlCopy) dump(ctx context.Context) *exec.Cmd { return m.query(ctx, "SELECT * FROM copied") }

func (m mysqlCopy) query(ctx context.Context, query string) *exec.Cmd {
	return m.client(ctx, "--quick", "--batch", "--raw", "--skip-column-names", "-e", query)
}

func (m mysqlCopy) toMySQL(ctx context.Context) (end, error) {
	check := func(ctx context.Context) error { return m.want.checkRows(m.dump(ctx)) }
	return end{m.db.table("copied"), check}, m.db.run(ctx, "DROP TABLE IF EXISTS copied, reel_commits", "CREATE TABLE copied ("+mysqlColumns+")")
}

// loadData returns the way that LOAD DATA fills a new database.
func (d *dataset) loadData(ctx context.Context) (m mysqlCopy, _ *way, err error) {
	m.dataset = d
	if m.db, err = d.newDatabase(ctx, mysqlServer); err != nil {
		return m, nil, err
	}
	file, err := d.export(ctx, "SELECT id, at::timestamp, user_id, kind, amount, ratio, ok::int, note FROM events ORDER BY id")
	return m, clientWay("LOAD DATA LOCAL", m.toMySQL, func(ctx context.Context) *exec.Cmd {
		return m.client(ctx, "--local-infile", "-e", "LOAD DATA LOCAL INFILE '"+file+"' INTO TABLE copied")
	}), err
}

func mysqlToKafka(ctx context.Context, d *dataset) ([]*way, error) {
	m, load, err := d.loadData(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := d.sample(ctx, load); err != nil {
		return nil, err
	}
	floor := d.printingWay("mysql --quick", asText, m.dump)
	return []*way{floor, d.reelWay(existing(m.db.table("copied")), d.toKafka(d.want), nil).within(1.6, floor)}, m.db.run(ctx, "ANALYZE TABLE copied")
}

func kafkaToMySQL(ctx context.Context, d *dataset) ([]*way, error) {
	m, floor, err := d.loadData(ctx)
	return []*way{floor, d.reelWay(d.fromKafka, m.toMySQL, nil).within(1.3, floor)}, err
}

// insertsOfEvents gives statements of a thousand rows, so that round trips do not count.
const insertsOfEvents = `SELECT 'INSERT INTO copied VALUES ' || string_agg(format('(%s,%L,%s,%L,%s,%s,%s,%L)', ` +
	`id, at::timestamp, user_id, kind, amount, ratio, ok::int, note), ',' ORDER BY id) || ';' FROM events GROUP BY id / 1000 ORDER BY id / 1000`

func insertsToMySQL(ctx context.Context, d *dataset) ([]*way, error) {
	db, err := d.mysqlWithoutLoadData(ctx)
	if err != nil {
		return nil, err
	}
	m := mysqlCopy{d, db}
	file, err := d.export(ctx, insertsOfEvents)
	// One transaction, since a commit for each statement would raise the floor.
	floor := clientWay("multi-row INSERTs", m.toMySQL, func(ctx context.Context) *exec.Cmd {
		return m.client(ctx, "-e", "BEGIN; source "+file+"; COMMIT", "--commands")
	})
	return []*way{floor, d.reelWay(d.fromKafka, m.toMySQL, nil).within(1.1, floor)}, err
}

// mysqlWithoutLoadData starts a server of its own, because local_infile holds for all of a server's users.
func (w *workload) mysqlWithoutLoadData(ctx context.Context) (database, error) {
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return database{}, err
	}
	free.Close()
	const mysqlOffset = 2 // from REEL_SERVERS_PORT
	environment := append(os.Environ(), "REEL_SERVERS_DIR="+w.newPath(), fmt.Sprint("REEL_SERVERS_PORT=", free.Addr().(*net.TCPAddr).Port-mysqlOffset))
	script := func(ctx context.Context, text string) (string, error) {
		cmd := command(ctx, "bash", "-ec", text, filepath.Join(w.root, "scripts", "servers"))
		cmd.Env = environment
		return output(cmd)
	}
	w.atEnd(func() error { _, err := script(context.Background(), `"$0" down mysql`); return err })
	at, err := script(ctx, `"$0" up mysql; eval "$("$0" env mysql)"; echo "$REEL_TEST_MYSQL"`)
	if err != nil {
		return database{}, err
	}
	db, err := w.newDatabaseAt(ctx, mysqlServer, at)
	if err != nil {
		return db, err
	}
	return db, db.run(ctx, "SET GLOBAL local_infile = OFF")
}
