package spark

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlvars"
)

// A kind is a type that a cursor column can have.
type kind struct {
	// form matches a value's text, as records have it. Nothing else gets into SQL.
	form *regexp.Regexp
	// advice says what form asks for.
	advice string
	// literal writes such a text so that any session, whatever its settings, reads the same value.
	literal func(text string) string
	// operand is the column (%s) as it is compared. Spark hands comparisons of a plain
	// column to a JDBC server, which has its own order of texts and its own reading
	// of floats. A function that changes nothing keeps those in Spark.
	operand string
}

const (
	dateForm  = `[-+]?\d{4,7}-\d\d-\d\d`
	clockForm = `T\d\d:\d\d:\d\d(\.\d{1,6})?`
	timeHint  = "write a time like 2021-01-01 or 2021-01-01T09:30:00Z, with at most six digits after the seconds"
)

var kinds = map[reel.ColumnType]kind{
	reel.TypeInteger:     {whole(`-?(0|[1-9]\d{0,18})`), "write a whole number", printed("%s"), "%s"},
	reel.TypeDecimal:     {whole(`-?(0|[1-9]\d*)(\.\d+)?`), "write a number", printed("%sBD"), "%s"},
	reel.TypeFloat:       {whole(`-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?|NaN|-?Infinity`), "write a number", printed("DOUBLE('%s')"), "nanvl(%[1]s, %[1]s)"},
	reel.TypeBoolean:     {whole(`true|false`), "write true or false", printed("%s"), "%s"},
	reel.TypeDate:        {whole(dateForm), "write a date like 2021-01-01", printed("DATE '%s'"), "%s"},
	reel.TypeTimestamp:   {whole(dateForm + clockForm), timeHint, printed("TIMESTAMP_NTZ '%s'"), "%s"},
	reel.TypeTimestampTZ: {whole(dateForm + clockForm + "Z"), timeHint, printed("TIMESTAMP_LTZ '%s'"), "%s"},
	reel.TypeText:        {whole(`(?s).*`), "", sqlvars.SparkText, "repeat(%s, 1)"},
	reel.TypeBytes:       {whole(`([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?`), "write base64", bytesLiteral, "%s"},
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

func printed(format string) func(string) string {
	return func(text string) string { return fmt.Sprintf(format, text) }
}

func bytesLiteral(text string) string {
	data, _ := base64.StdEncoding.DecodeString(text) // it has the form
	return fmt.Sprintf("X'%x'", data)
}

// kindOf reports false for a column that cannot be part of a cursor.
func kindOf(c reel.Column) (kind, bool) {
	k, ok := kinds[c.Type]
	switch name, _, _ := strings.Cut(strings.ReplaceAll(c.Native, "(", " "), " "); {
	case name == "float": // its shortest text is exact only as a float
		k.literal = printed("FLOAT('%s')")
	case c.Type == reel.TypeText: // also the form of intervals and other types
		ok = name == "string" || name == "varchar" || name == "char"
	}
	return k, ok
}
