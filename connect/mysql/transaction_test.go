package mysql_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/internal/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContextEndsATransactionOnASilentServer(t *testing.T) {
	for name, end := range map[string]func(*sql.Tx) error{"commit": (*sql.Tx).Commit, "rollback": (*sql.Tx).Rollback} {
		t.Run(name, func(t *testing.T) {
			proxy := testenv.Proxy(t, testenv.MySQL(t))
			db, err := mysql.Open(proxy.URL)
			must(t, err)
			defer db.Close()
			defer proxy.Cut()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			tx, err := db.BeginTx(ctx, nil)
			must(t, err)

			proxy.Silence()
			time.AfterFunc(100*time.Millisecond, cancel)
			ended := make(chan error, 1)
			go func() { ended <- end(tx) }()
			testenv.Eventually(t, "the connection to be given up", func() bool { return len(ended) > 0 && db.Stats().OpenConnections == 0 })
			if <-ended == nil {
				t.Error("it succeeded without an answer")
			}
		})
	}
}

func TestCancelledTransactionDoesNotReturnToThePool(t *testing.T) {
	db, err := mysql.Open(testenv.MySQL(t))
	must(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec("CREATE TABLE t (id INTEGER)")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tx, err := db.BeginTx(ctx, nil)
	must(t, err)
	_, err = tx.Exec("INSERT INTO t VALUES (1)")
	must(t, err)
	cancel()
	var rows int
	must(t, db.QueryRow("SELECT COUNT(*) FROM t").Scan(&rows))
	if rows != 0 {
		t.Error("the next user of the pool is inside the cancelled transaction")
	}
}
