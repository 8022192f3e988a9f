package mysql

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

var (
	quotedDefault = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	bitsDefault   = regexp.MustCompile(`^b'([01]+)'$`)
)

// constantDefault returns the JSON of a column's default, or "" if it has no constant
// one. MySQL's catalog gives a constant bare and marks an expression; MariaDB's quotes
// all constants but numbers. Neither keeps bytes or emoji, for which it shows a ?.
func constantDefault(c *sqldb.Column, extra string, mariaDB bool) string {
	text := c.DefaultSQL
	quoted, bits := quotedDefault.FindStringSubmatch(text), bitsDefault.FindStringSubmatch(text)
	_, isNumber := schema.Places([]byte(text))
	switch {
	case strings.Contains(extra, "generated"), c.Type == reel.TypeBytes, strings.Contains(text, "?"):
		return ""
	case c.Base == "bit" && bits != nil:
		n, _ := strconv.ParseUint(bits[1], 2, 64) // no column has more bits
		text = strconv.FormatUint(n, 10)
	case mariaDB && quoted != nil:
		text = unescapeMember.Replace(quoted[1])
	case mariaDB && !isNumber:
		return ""
	}
	return schema.Constant(&c.Column, text)
}
