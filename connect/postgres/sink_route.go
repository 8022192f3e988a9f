package postgres

import (
	"errors"
	"strings"

	"github.com/reel/reel/internal/sql/sqldb"
)

func (*sinkDialect) CheckRouted(name sqldb.TableName) error {
	if strings.HasPrefix(name.Schema, "pg_") || name.Schema == "information_schema" {
		return errors.New("PostgreSQL keeps that schema for itself")
	}
	return nil
}

func (*sinkDialect) Fold(name string) string { return name }

// Links also gives the keys onto the schema's tables. A partition's count as its parent's too.
func (*sinkDialect) Links(schema string) (query string, args []any) {
	return `SELECT DISTINCT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_constraint k
		JOIN pg_class c ON c.oid IN (conrelid, pg_partition_root(conrelid)) JOIN pg_namespace cn ON cn.oid = c.relnamespace
		JOIN pg_class p ON p.oid IN (confrelid, pg_partition_root(confrelid)) JOIN pg_namespace pn ON pn.oid = p.relnamespace
		WHERE contype = 'f' AND $1 IN (cn.nspname, pn.nspname)`, []any{schema}
}
