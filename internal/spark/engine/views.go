package engine

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/spark/handoff"
	"github.com/reel/reel/internal/spark/sparkconn"
)

// The names under which the SQL sees a step's records. ChangesView, which only
// Kafka has, adds the columns tableColumn and [schema.OpColumn].
const (
	View        = "step"
	ChangesView = "step_changes"

	tableColumn = "_reel_table"
)

var (
	// NamesView matches SQL that may read one of the views.
	NamesView    = regexp.MustCompile(`(?i)\b(` + View + `|` + ChangesView + `)\b`)
	namesChanges = regexp.MustCompile(`(?i)\b` + ChangesView + `\b`)
)

// A source is a step's records, as Spark reads them.
type source struct {
	reading handoff.Reading
	records sparkconn.Relation
	// sealed lets the reserved headers through the SQL, for [forwardedHeaders].
	sealed bool
}

// bind returns the rows of SQL that reads the views.
func (s source) bind(sql string) sparkconn.Relation {
	if s.reading.Format != handoff.Kafka {
		return sparkconn.SQL(sql).With(View, s.records)
	}
	headers := orNull(ownHeaders)
	if s.sealed {
		headers = fmt.Sprintf("CASE WHEN exists(headers, h -> %s) THEN array_append(headers, %s) ELSE headers END",
			isReserved, header(sealHeader, seal("key", "value")))
	}
	columns := []string{"* EXCEPT (headers)", headers + " AS headers"}
	rows := sparkconn.SQL(sql).With(View, s.records.Select(columns...))
	if !namesChanges.MatchString(sql) {
		return rows
	}
	// This undoes kafkaheader.FormatTable, and leaves the namespace out.
	table := fmt.Sprintf("nullif(replace(replace(substring_index(%s, '.', -1), '%%2E', '.'), '%%25', '%%'), '')", headerText(kafkaheader.Table))
	return rows.With(ChangesView, s.records.Select(append(columns, table+" AS "+tableColumn, headerText(kafkaheader.Op)+" AS "+schema.OpColumn)...))
}

// The rest is Spark SQL over the column headers, in which h is one of them.

// sealHeader says with which key and value a record's reserved headers came. It never leaves Spark.
const sealHeader = "reel-seal"

var (
	isReserved = isOneOf(append(kafkaheader.Names(), sealHeader)...)
	ownHeaders = "filter(headers, h -> NOT " + isReserved + ")"
)

func isOneOf(names ...string) string {
	names = slices.Clone(names)
	for i := range names {
		names[i] = sparkconn.QuoteText(names[i])
	}
	return "h.key IN (" + strings.Join(names, ", ") + ")"
}

// orNull spells a lack of headers as Spark's Kafka source does.
func orNull(headers string) string {
	return fmt.Sprintf("CASE WHEN size(%[1]s) > 0 THEN %[1]s END", headers)
}

func header(name, text string) string {
	return fmt.Sprintf("named_struct('key', %s, 'value', %s)", sparkconn.QuoteText(name), cast(text, "BINARY"))
}

func headerText(name string) string {
	return cast("get(filter(headers, h -> "+isOneOf(name)+"), 0).value", "STRING")
}

// seal hashes the two apart, as one hash would pass over a NULL.
func seal(key, value string) string {
	return fmt.Sprintf("concat(xxhash64(%s), '/', xxhash64(%s))", cast(key, "BINARY"), cast(value, "BINARY"))
}

// forwardedHeaders returns those of the headers that are true of a record which the SQL has
// made. The table stays, and so does an op that fits the value. The schema and the old row
// stay only beside the key and value that they came with, and the schema only if keepSchema is set.
func forwardedHeaders(key, value string, keepSchema bool) string {
	bound := []string{kafkaheader.Before}
	if keepSchema {
		bound = append(bound, kafkaheader.Schema)
	}
	return fmt.Sprintf("filter(headers, h -> CASE WHEN %s THEN %s <=> %s WHEN %s THEN CASE WHEN %s IS NULL THEN %s = 'delete' "+
		"ELSE %[6]s IN ('read', 'insert', 'update') END ELSE %s OR NOT %s END)",
		isOneOf(bound...), headerText(sealHeader), seal(key, value), isOneOf(kafkaheader.Op), value, cast("h.value", "STRING"),
		isOneOf(kafkaheader.Table), isReserved)
}
