package pipefile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/reel/reel/internal/sql/sqlsink"
)

// CheckLedgerCreation fails if the first run could not create the ledger.
func (f *File) CheckLedgerCreation(ctx context.Context) error {
	if err := checkFolder(f.ledgerKind.File(f.LedgerURL)); err != nil {
		return err
	}
	sink, err := f.ledgerKind.NewSink(f.ledger, sqlsink.Options{Table: "reel_pipelines"})
	if err != nil {
		return err
	}
	return sqlsink.CheckCreation(ctx, sink)
}

// CheckSinkFolder fails if the sink is a database file with no folder to be in.
func (f *File) CheckSinkFolder() error { return checkFolder(f.SinkFile) }

func checkFolder(file string) error {
	if file == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return fmt.Errorf("a run creates %s, but not its folder: make that, or change the path (%w)", filepath.Base(file), err)
	}
	return nil
}

// CheckLedgerWrites fails if the ledger, which exists, refuses a kind of write
// that every run makes. The statements match no row, so they change nothing.
func (f *File) CheckLedgerWrites(ctx context.Context) error {
	statements := map[string]string{
		"INSERT": "INSERT INTO %[1]s SELECT * FROM %[1]s WHERE 1 = 0",
		"UPDATE": "UPDATE %s SET pipeline = pipeline WHERE 1 = 0",
		"DELETE": "DELETE FROM %s WHERE 1 = 0",
	}
	for _, write := range []struct{ verb, table string }{
		{"UPDATE", "reel_pipelines"}, {"UPDATE", "reel_positions"},
		{"INSERT", "reel_steps"}, {"UPDATE", "reel_steps"}, {"INSERT", "reel_ranges"},
		{"INSERT", "reel_workers"}, {"DELETE", "reel_workers"},
	} {
		if _, err := f.ledger.ExecContext(ctx, fmt.Sprintf(statements[write.verb], write.table)); err != nil {
			return fmt.Errorf("%s on %s failed: %w; a run needs a ledger that takes writes, and INSERT, UPDATE and DELETE on its tables",
				write.verb, write.table, err)
		}
	}
	return nil
}
