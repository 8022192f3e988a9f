package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"

	"github.com/reel/reel/internal/fault"
	"github.com/reel/reel/internal/retry"
	"github.com/reel/reel/internal/sql/dialect"
)

// A migration takes the ledger from one version to the next.
//
// Two processes may migrate at once, and MySQL commits each statement by itself,
// so a process may also die half-way. A migration therefore does only what is
// left to do; whoever loses a race looks at the version again.
type migration func(ctx context.Context, tx *sql.Tx, d *dialect.Dialect) error

// migrations has one for each version, from 1. The last is today's format.
var migrations = []migration{createTables, addColumns(2), addColumns(3)}

func createTables(ctx context.Context, tx *sql.Tx, d *dialect.Dialect) error {
	for _, t := range tables {
		for _, statement := range t.create(d) {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// addColumns gives each table those of a version's columns that it lacks.
func addColumns(version int) migration {
	return func(ctx context.Context, tx *sql.Tx, d *dialect.Dialect) error {
		for _, t := range tables {
			if t.added[version] == nil {
				continue
			}
			present, err := columnsOf(ctx, tx, t.name)
			if err != nil {
				return err
			}
			for _, definition := range t.added[version] {
				name, _, _ := strings.Cut(definition, " ")
				if slices.Contains(present, name) {
					continue
				}
				if _, err := tx.ExecContext(ctx, d.Types.Replace("ALTER TABLE "+t.name+" ADD COLUMN "+definition)); err != nil {
					// On MySQL the race can be lost anew at each column.
					if present, _ = columnsOf(ctx, tx, t.name); !slices.Contains(present, name) {
						return err
					}
				}
			}
		}
		return nil
	}
}

func columnsOf(ctx context.Context, tx *sql.Tx, table string) ([]string, error) {
	rows, err := tx.QueryContext(ctx, "SELECT * FROM "+table+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	return columns, cmp.Or(err, rows.Err())
}

const versionQuery = "SELECT COALESCE(MAX(version_id), 0) FROM reel_migrations"

// migrate brings the ledger to today's format. It only reads one that is there
// already, so a read-only user can open it.
func (l *Ledger) migrate(ctx context.Context) error {
	const mostTries, patience = 6, 2500 * time.Millisecond
	provider, err := l.migrator()
	if err != nil {
		return err
	}
	began, known := time.Now(), int64(len(migrations))
	for try := range (retry.Backoff{First: 25 * time.Millisecond, Max: 800 * time.Millisecond, Jitter: 0.25}).Tries(ctx) {
		version, err := provider.GetDBVersion(ctx)
		if err == nil && version < known {
			_, err = provider.Up(ctx)
			began = time.Now() // to alter a table, or wait for another who does, can take long
		}
		switch {
		case err == nil && version > known:
			return fault.Permanentf("its format is version %d, and this reel knows only up to %d: upgrade reel", version, known)
		case err == nil || fault.IsPermanent(err):
			return err
		case try == mostTries || time.Since(began) > patience:
			return fmt.Errorf("cannot read, create or upgrade its tables (the user needs the right to): %w", err)
		}
	}
	return ctx.Err()
}

func (l *Ledger) migrator() (*goose.Provider, error) {
	store, err := database.NewStore(map[*dialect.Dialect]database.Dialect{dialect.SQLite: database.DialectSQLite3,
		dialect.Postgres: database.DialectPostgres, dialect.MySQL: database.DialectMySQL}[l.dialect], "reel_migrations")
	if err != nil {
		return nil, err
	}
	var steps []*goose.Migration
	for i, up := range migrations {
		steps = append(steps, goose.NewGoMigration(int64(i+1), &goose.GoFunc{
			RunTx: func(ctx context.Context, tx *sql.Tx) error { return up(ctx, tx, l.dialect) }}, nil))
	}
	return goose.NewProvider(goose.DialectCustom, l.db, nil, goose.WithStore(versionStore{store}),
		goose.WithGoMigrations(steps...), goose.WithDisableGlobalRegistry(true), goose.WithLogger(goose.NopLogger()))
}

// versionStore reads an empty version table as version 0. Goose adds that row
// after it creates the table, and would be stuck for good if it died in between.
type versionStore struct{ database.Store }

func (s versionStore) ListMigrations(ctx context.Context, db database.DBTxConn) ([]*database.ListMigrationsResult, error) {
	applied, err := s.Store.ListMigrations(ctx, db)
	if err == nil && len(applied) == 0 {
		applied = append(applied, &database.ListMigrationsResult{IsApplied: true})
	}
	return applied, err
}

func (s versionStore) GetLatestVersion(ctx context.Context, db database.DBTxConn) (int64, error) {
	applied, err := s.ListMigrations(ctx, db)
	var latest int64
	for _, m := range applied {
		latest = max(latest, m.Version)
	}
	return latest, err
}

func (s versionStore) GetMigration(ctx context.Context, db database.DBTxConn, version int64) (*database.GetMigrationResult, error) {
	if version > 0 {
		return s.Store.GetMigration(ctx, db, version)
	}
	_, err := s.ListMigrations(ctx, db)
	return &database.GetMigrationResult{IsApplied: true}, err
}
