package reel

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
)

// ledgerVersion is the ledger's format. Version 2 added columns to version 1.
const ledgerVersion = 2

// tables are those of today's format. A released column never changes.
var tables = []table{
	{name: "reel_pipelines", key: "pipeline", columns: `
		pipeline {name} NOT NULL, id {name} NOT NULL, source {text} NOT NULL, sink {text} NOT NULL,
		offsets BOOLEAN NOT NULL, exactly_once BOOLEAN NOT NULL, may_miss BOOLEAN NOT NULL, guarantee {text} NOT NULL,
		start_step BIGINT NOT NULL, last_step BIGINT NOT NULL, last_epoch BIGINT NOT NULL, imported_step BIGINT NOT NULL,
		marker_id {name} NOT NULL, marker_step BIGINT NOT NULL`,
		// Version 1 promised more than it could know, and did not say whether a first copy had ended.
		added: []string{"promised BOOLEAN NOT NULL DEFAULT FALSE", "copied BOOLEAN NOT NULL DEFAULT TRUE",
			"checkpoint_step BIGINT NOT NULL DEFAULT 0", "markers_since BIGINT NOT NULL DEFAULT 0"}},
	{name: "reel_steps", key: "pipeline, step", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, kind VARCHAR(16) NOT NULL, state VARCHAR(16) NOT NULL,
		committed_at {time} NOT NULL, records BIGINT NOT NULL, written BIGINT NOT NULL, rejected BIGINT NOT NULL,
		earliest {time}, latest {time}, worker {name} NOT NULL, epoch BIGINT NOT NULL,
		target BIGINT, undoes BOOLEAN NOT NULL, oldest_pending BIGINT, behind_ms BIGINT`,
		added: []string{"tally {name}"},
		indexes: []index{
			{"reel_steps_by_state", "state, pipeline, step"},
			{"reel_steps_by_kind", "kind, pipeline, step"},
			{"reel_steps_by_time", "pipeline, committed_at, step"},
		}},
	{name: "reel_ranges", key: "pipeline, step, partition_name", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, partition_name {name} NOT NULL,
		from_int BIGINT, until_int BIGINT, from_json {text}, until_json {text}, records BIGINT NOT NULL`,
		added:   []string{"witness {text}"},
		indexes: []index{{"reel_ranges_by_partition", "partition_name, pipeline, step"}}},
	{name: "reel_positions", key: "pipeline, partition_name", columns: `
		pipeline {name} NOT NULL, partition_name {name} NOT NULL, position_int BIGINT, position_json {text},
		epoch BIGINT NOT NULL, owner {name} NOT NULL`,
		added: []string{"witness {text}"}},
	{name: "reel_workers", key: "pipeline, worker", columns: `
		pipeline {name} NOT NULL, worker {name} NOT NULL, heartbeat_at {time} NOT NULL,
		waiting_for {text} NOT NULL, waiting_since {time}, behind_ms BIGINT NOT NULL`,
		added: []string{"revision {text}"}},
	{name: "reel_rejects", key: "pipeline, step, number", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, number BIGINT NOT NULL, data_step BIGINT NOT NULL,
		partition_name {name} NOT NULL, record_offset BIGINT NOT NULL, record_time {time},
		record_key {bytes}, record_value {bytes}, field {text} NOT NULL, reason {text} NOT NULL, cleared_by BIGINT`,
		indexes: []index{{"reel_rejects_by_data_step", "pipeline, data_step"}}},
	{name: "reel_kfk_offsets", key: "pipeline, partition_name", columns: `
		pipeline {name} NOT NULL, partition_name {name} NOT NULL, step BIGINT NOT NULL, until_int BIGINT NOT NULL`},
}

type table struct {
	name, key string
	// columns are those of version 1, and added has a definition for each later one.
	columns string
	added   []string
	indexes []index
}

type index struct{ name, columns string }

// create returns the statements that make the table, whole, if it is missing. A
// new ledger therefore needs no right to alter tables.
func (t table) create(d *dialect) []string {
	columns := strings.Join(slices.Concat([]string{t.columns}, t.added), ", ") + ", PRIMARY KEY (" + t.key + ")"
	var indexes []string
	for _, i := range t.indexes {
		if d.goose == database.DialectMySQL { // it has no CREATE INDEX IF NOT EXISTS
			columns += fmt.Sprintf(", INDEX %s (%s)", i.name, i.columns)
		} else {
			indexes = append(indexes, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)", i.name, t.name, i.columns))
		}
	}
	create := d.types.Replace(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) {options}", t.name, columns))
	return slices.Insert(indexes, 0, create)
}

// alter returns the statements that add the columns which the table lacks.
func (t table) alter(ctx context.Context, tx *sql.Tx, d *dialect) (statements []string, err error) {
	rows, err := tx.QueryContext(ctx, "SELECT * FROM "+t.name+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	present, err := rows.Columns()
	for _, definition := range t.added {
		if name, _, _ := strings.Cut(definition, " "); !slices.Contains(present, name) {
			statements = append(statements, d.types.Replace("ALTER TABLE "+t.name+" ADD COLUMN "+definition))
		}
	}
	return statements, cmp.Or(err, rows.Err())
}

const versionQuery = "SELECT COALESCE(MAX(version_id), 0) FROM reel_migrations"

// withoutAdded makes a query fit version 1, by putting its default in the place of
// each added column. No other word of a query may be the name of one.
func withoutAdded(query string) string {
	for _, t := range tables {
		for _, definition := range t.added {
			name, _, _ := strings.Cut(definition, " ")
			_, value, _ := strings.Cut(definition, " DEFAULT ")
			query = regexp.MustCompile(`\b`+name+`\b`).ReplaceAllString(query, cmp.Or(value, "NULL"))
		}
	}
	return query
}

// migrate brings the ledger to this version's format. It only reads one that
// is there already, so a read-only user can open it.
func migrate(ctx context.Context, db *sql.DB, d *dialect) error {
	provider, err := newMigrator(db, d)
	if err != nil {
		return err
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		version, err := provider.GetDBVersion(ctx)
		switch known := int64(ledgerVersion); {
		case err == nil && version > known:
			err = backoff.Permanent(Permanentf(
				"its format is version %d, and this reel knows only up to %d: upgrade reel", version, known))
		case err == nil && version < known:
			_, err = provider.Up(ctx)
		}
		if err != nil && !IsPermanent(err) {
			err = fmt.Errorf("cannot read, create or upgrade its tables (the user needs the right to): %w", err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(newBackOff()), backoff.WithMaxTries(6), backoff.WithMaxElapsedTime(2500*time.Millisecond))
	return err
}

func newMigrator(db *sql.DB, d *dialect) (*goose.Provider, error) {
	store, err := database.NewStore(d.goose, "reel_migrations")
	if err != nil {
		return nil, err
	}
	// Two processes may migrate at once, and MySQL commits each statement by itself,
	// so a process may also die half-way. Each migration therefore does only what is
	// left to do; whoever loses a race looks at the version again.
	migration := func(version int64, change func(table, context.Context, *sql.Tx) ([]string, error)) *goose.Migration {
		return goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			for _, t := range tables {
				statements, err := change(t, ctx, tx)
				for i := 0; err == nil && i < len(statements); i++ {
					_, err = tx.ExecContext(ctx, statements[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		}}, nil)
	}
	steps := []*goose.Migration{
		migration(1, func(t table, _ context.Context, _ *sql.Tx) ([]string, error) { return t.create(d), nil }),
		migration(2, func(t table, ctx context.Context, tx *sql.Tx) ([]string, error) { return t.alter(ctx, tx, d) }),
	}
	return goose.NewProvider(goose.DialectCustom, db, nil, goose.WithStore(versionStore{store}),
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
