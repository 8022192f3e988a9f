package mysql

import (
	"errors"
	"slices"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
)

func (*sinkDialect) CheckRouted(name sqldb.TableName) error {
	const longestFile = 250 // without its extension
	switch {
	case slices.Contains([]string{"mysql", "sys", "information_schema", "performance_schema"}, strings.ToLower(name.Schema)):
		return errors.New("MySQL keeps that database for itself")
	case strings.HasPrefix(name.Name, "#"), strings.HasPrefix(name.Schema, "#"):
		return errors.New("MySQL starts names of its own with #")
	case fileNameSize(name.Name) > longestFile, fileNameSize(name.Schema) > longestFile:
		return errors.New("it could be too long for the name of MySQL's file")
	}
	return nil
}

// fileNameSize is the most bytes of the file that the server names after a table.
func fileNameSize(name string) (size int) {
	for _, r := range name {
		if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			size++
		} else {
			size += len("@002e")
		}
	}
	return size
}

func (d *sinkDialect) Fold(name string) string {
	if d.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

// Links leaves out the keys from other databases, as MariaDB would open every table to find them.
func (*sinkDialect) Links(schema string) (query string, args []any) {
	return `SELECT table_schema, table_name, referenced_table_schema, referenced_table_name FROM information_schema.key_column_usage
		WHERE table_schema = ? AND referenced_table_name IS NOT NULL AND ordinal_position = 1`, []any{schema}
}
