package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/spark/sparkconn"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

// The functions here write Spark SQL. Each takes an expression and gives one that
// is NULL if that is.

// asJSON keeps the nulls and the microseconds that Spark would drop.
func asJSON(value string) string {
	return "to_json(" + value + `, map('ignoreNullFields', 'false', 'timeZone', 'UTC', ` +
		`'timestampFormat', 'yyyy-MM-dd\'T\'HH:mm:ss.SSSSSSXXX', 'timestampNTZFormat', 'yyyy-MM-dd\'T\'HH:mm:ss.SSSSSS'))`
}

// rowAsJSON is the expression for a whole row.
var rowAsJSON = asJSON("struct(*)")

func cast(value, to string) string { return "CAST(" + value + " AS " + to + ")" }

// inUTC turns a timestamp into one without zone, whatever the session's is.
func inUTC(value string) string {
	return "timestampadd(MICROSECOND, unix_micros(" + value + "), TIMESTAMP_NTZ'1970-01-01 00:00:00')"
}

// asText spells a value of a Spark type for a column of text.
func asText(value, native string) string {
	switch kind, _, nested := strings.Cut(native, "<"); {
	case nested, kind == "variant":
		return asJSON(value)
	case kind == "binary":
		return "validate_utf8(" + cast(value, "STRING") + ")"
	case kind == "timestamp":
		return asText(inUTC(value), "timestamp_ntz") + " || 'Z'"
	case kind == "timestamp_ntz":
		return "replace(" + cast(value, "STRING") + ", ' ', 'T')"
	}
	return cast(value, "STRING")
}

// texts returns the expressions that fill the fields of a stage.
func texts(columns []reel.Column, fields []sqlsink.Field) (expressions []string, _ error) {
	for _, f := range fields {
		from := columns[slices.IndexFunc(columns, named(f.Name))]
		text, ok := conversion{sparkconn.QuoteName(from.Name), from, f.Column.Column, f.Server}.text()
		if !ok {
			return nil, reel.Permanentf("the SQL gives %q as %s, which a column of type %s cannot take: convert it there", from.Name, from.Native, f.Column.Declared)
		}
		expressions = append(expressions, text+" AS "+f.Staged)
	}
	return expressions, nil
}

// A conversion does in Spark what a [schema.Converter] does in reel: it gives the
// text by which the server takes a value, and fails the job where the server would
// silently store another.
type conversion struct {
	value  string
	from   reel.Column
	to     *sqldb.Column
	server string
}

func (c conversion) text() (_ string, possible bool) {
	switch to := c.to.Type; {
	case c.from.Native == "void":
		return cast("NULL", "STRING"), true
	case c.to.Element != "" && strings.HasPrefix(c.from.Native, "array<"):
		return c.array(c.value, c.from.Native), true
	case to == reel.TypeBytes:
		return c.hex(c.value), c.from.Type == reel.TypeBytes
	case c.to.Base == "bit" && c.server == "mysql" && c.from.Type == reel.TypeBytes:
		return "conv(hex(" + c.value + "), 16, 10)", true
	case c.to.Base == "bit" && c.from.Type == reel.TypeBoolean:
		return cast(cast(c.value, "INT"), "STRING"), true
	case c.to.Base == "bit":
		return cast(c.value, "STRING"), schema.IsText(c.from.Type) && c.server != "mysql" || c.from.Type == reel.TypeInteger && c.server == "mysql"
	case to == reel.TypeInteger, to == reel.TypeDecimal, to == reel.TypeFloat, to == reel.TypeBoolean:
		return c.number()
	case to == reel.TypeDate, to == reel.TypeTimestamp, to == reel.TypeTimestampTZ:
		return c.time()
	case c.to.Base == "time" && c.from.Type == reel.TypeTimestamp: // as Spark reads a TIME through JDBC
		return c.unless(cast(c.value, "DATE")+" = DATE'1970-01-01'", "it has a date", "date_format("+c.value+", 'HH:mm:ss.SSSSSS')"), true
	}
	return asText(c.value, c.from.Native), true
}

// unless fails the job for a value that does not meet a condition.
func (c conversion) unless(condition, fault, text string) string {
	message := sparkconn.QuoteText(fmt.Sprintf("column %q of type %s cannot take a value unchanged: %s: ", c.to.Name, c.to.Declared, fault))
	return fmt.Sprintf("CASE WHEN %[1]s IS NULL OR %[2]s THEN %[3]s ELSE raise_error(%[4]s || left(CAST(%[1]s AS STRING), 80)) END", c.value, condition, text, message)
}

func (c conversion) hex(value string) string {
	if c.server == "postgres" {
		return sparkconn.QuoteText(`\x`) + " || hex(" + value + ")"
	}
	return "hex(" + value + ")"
}

func (c conversion) number() (_ string, possible bool) {
	text, scale := cast(c.value, "STRING"), c.to.Scale
	rounds := c.to.Type == reel.TypeInteger || c.to.Type == reel.TypeDecimal && c.to.Precision > 0
	fault := fmt.Sprintf("it is not a number with at most %d digits after the point", scale)
	switch from := c.from.Type; {
	case from == reel.TypeBoolean:
		return cast(cast(c.value, "INT"), "STRING"), true
	case from == reel.TypeInteger:
		return text, true
	case from != reel.TypeFloat && from != reel.TypeDecimal && !schema.IsText(from):
		return "", false
	case !rounds:
		return text, true
	case from == reel.TypeFloat:
		// Through its text, a float keeps the digits that it shows.
		exact := cast(text, fmt.Sprintf("DECIMAL(38,%d)", min(max(scale, 0), 18)))
		return c.unless(fmt.Sprintf("try_%s = %s", cast("try_"+exact, c.from.Native), c.value), fault, cast(exact, "STRING")), true
	}
	fits := text + " RLIKE " + sparkconn.QuoteText(fmt.Sprintf(`^[-+]?\d+(\.\d{0,%d}0*)?$`, max(scale, 0)))
	if scale <= 0 {
		text = "substring_index(" + text + ", '.', 1)"
	}
	return c.unless(fits, fault, text), true
}

func (c conversion) time() (_ string, possible bool) {
	at := c.value
	switch c.from.Type {
	case reel.TypeDate:
		return cast(at, "STRING"), true
	case reel.TypeText, reel.TypeTime, reel.TypeTimestampTZ:
		at = inUTC(cast(at, "TIMESTAMP"))
	case reel.TypeTimestamp:
	default:
		return "", false
	}
	if c.to.Type != reel.TypeDate {
		return cast(at, "STRING"), true
	}
	day := cast(at, "DATE")
	return c.unless(cast(day, "TIMESTAMP_NTZ")+" = "+at, "it has a time of day", cast(day, "STRING")), true
}

// array spells an array as PostgreSQL does.
func (c conversion) array(value, native string) string {
	element := strings.TrimSuffix(strings.TrimPrefix(native, "array<"), ">")
	name := fmt.Sprint("element", len(native)) // differs between the dimensions
	text := asText(name, element)
	if element == "binary" && c.to.Element == "bytea" {
		text = c.hex(name)
	}
	text = fmt.Sprintf(`'"' || regexp_replace(%s, %s, %s) || '"'`, text, sparkconn.QuoteText(`["\\]`), sparkconn.QuoteText(`\\$0`))
	if strings.HasPrefix(element, "array<") && !strings.HasPrefix(c.to.Element, "json") {
		text = c.array(name, element)
	}
	return fmt.Sprintf("'{' || array_join(transform(%s, %s -> %s), ',', 'NULL') || '}'", value, name, text)
}
