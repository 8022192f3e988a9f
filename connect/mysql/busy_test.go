package mysql

import (
	"context"
	"crypto/rand"
	"net/url"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

// The guard against a silent server cancels a statement that it does not see.
func TestLongStatementIsSeenWhateverTheUsersName(t *testing.T) {
	t.Parallel()
	for name, database := range map[string]func(testing.TB) string{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := asNewUser(t, database(t), "@corp.example", "")
			db, err := Open(u.String())
			must(t, err)
			defer db.Close()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { _, _ = db.ExecContext(ctx, "SELECT SLEEP(100)") }()
			testenv.Eventually(t, "the statement to count as busy", func() bool {
				var statements int
				return db.QueryRowContext(ctx, server.BusyQuery).Scan(&statements) == nil && statements == 1
			})
		})
	}
}

// asNewUser returns the URL of a database for a user whose name has the given ending.
func asNewUser(t *testing.T, database, ending, options string) *url.URL {
	u, err := url.Parse(database)
	must(t, err)
	admin, name, password := testenv.Open(t, database), rand.Text()[:10]+ending, rand.Text()
	_, err = admin.ExecContext(t.Context(), "CREATE USER '"+name+"' IDENTIFIED BY '"+password+"' "+options+"; GRANT SELECT ON "+u.Path[1:]+".* TO '"+name+"'")
	must(t, err)
	t.Cleanup(func() {
		_, err := admin.ExecContext(context.WithoutCancel(t.Context()), "DROP USER '"+name+"'")
		must(t, err)
	})
	u.User = url.UserPassword(name, password)
	return u
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
