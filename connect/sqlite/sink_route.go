package sqlite

import (
	"errors"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
)

// stepIndexSuffix follows a table's name in that of its index, which no table can then have.
const stepIndexSuffix = "_by_reel_step"

func (d sinkDialect) CheckRouted(name sqldb.TableName) error {
	const longest = 255 // SQLite has no limit, but each step's notes repeat the name
	switch folded := d.Fold(name.Name); {
	case len(folded) > longest:
		return errors.New("reel allows a name 255 bytes on SQLite")
	case strings.HasSuffix(folded, stepIndexSuffix):
		return errors.New("the names that end with " + stepIndexSuffix + " are reel's own")
	case strings.HasPrefix(folded, "pragma_"):
		return errors.New("a name that starts with pragma_ could hide one of SQLite's own")
	}
	return nil
}

// Fold leaves all but ASCII letters alone, as SQLite does.
func (sinkDialect) Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, name)
}

func (sinkDialect) Links(string) (query string, args []any) {
	return `SELECT 'main', s.name, 'main', k."table" FROM sqlite_schema s, pragma_foreign_key_list(s.name) k WHERE s.type = 'table' AND k.seq = 0`, nil
}
