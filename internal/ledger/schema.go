package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/reel/reel/internal/sql/dialect"
)

// tables are those of today's format. A released column never changes.
var tables = []table{
	{name: "reel_pipelines", key: "pipeline", columns: `
		pipeline {name} NOT NULL, id {name} NOT NULL, source {text} NOT NULL, sink {text} NOT NULL,
		offsets BOOLEAN NOT NULL, exactly_once BOOLEAN NOT NULL, may_miss BOOLEAN NOT NULL, guarantee {text} NOT NULL,
		start_step BIGINT NOT NULL, last_step BIGINT NOT NULL, last_epoch BIGINT NOT NULL, imported_step BIGINT NOT NULL,
		marker_id {name} NOT NULL, marker_step BIGINT NOT NULL`,
		// Version 1 promised more than it could know, and did not say whether a first copy had ended.
		added: byVersion{2: {"promised BOOLEAN NOT NULL DEFAULT FALSE", "copied BOOLEAN NOT NULL DEFAULT TRUE",
			"checkpoint_step BIGINT NOT NULL DEFAULT 0", "markers_since BIGINT NOT NULL DEFAULT 0"}}},
	{name: "reel_steps", key: "pipeline, step", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, kind VARCHAR(16) NOT NULL, state VARCHAR(16) NOT NULL,
		committed_at {time} NOT NULL, records BIGINT NOT NULL, written BIGINT NOT NULL, rejected BIGINT NOT NULL,
		earliest {time}, latest {time}, worker {name} NOT NULL, epoch BIGINT NOT NULL,
		target BIGINT, undoes BOOLEAN NOT NULL, oldest_pending BIGINT, behind_ms BIGINT`,
		added: byVersion{2: {"tally {name}"}},
		indexes: []index{
			{"reel_steps_by_state", "state, pipeline, step"},
			{"reel_steps_by_kind", "kind, pipeline, step"},
			{"reel_steps_by_time", "pipeline, committed_at, step"},
		}},
	{name: "reel_ranges", key: "pipeline, step, partition_name", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, partition_name {name} NOT NULL,
		from_int BIGINT, until_int BIGINT, from_json {text}, until_json {text}, records BIGINT NOT NULL`,
		added:   byVersion{2: {"witness {text}"}},
		indexes: []index{{"reel_ranges_by_partition", "partition_name, pipeline, step"}}},
	{name: "reel_positions", key: "pipeline, partition_name", columns: `
		pipeline {name} NOT NULL, partition_name {name} NOT NULL, position_int BIGINT, position_json {text},
		epoch BIGINT NOT NULL, owner {name} NOT NULL`,
		added: byVersion{2: {"witness {text}"}}},
	{name: "reel_workers", key: "pipeline, worker", columns: `
		pipeline {name} NOT NULL, worker {name} NOT NULL, heartbeat_at {time} NOT NULL,
		waiting_for {text} NOT NULL, waiting_since {time}, behind_ms BIGINT NOT NULL`,
		added: byVersion{2: {"revision {text}"}}},
	{name: "reel_rejects", key: "pipeline, step, number", columns: `
		pipeline {name} NOT NULL, step BIGINT NOT NULL, number BIGINT NOT NULL, data_step BIGINT NOT NULL,
		partition_name {name} NOT NULL, record_offset BIGINT NOT NULL, record_time {time},
		record_key {bytes}, record_value {bytes}, field {text} NOT NULL, reason {text} NOT NULL, cleared_by BIGINT`,
		added: byVersion{3: {"record_op VARCHAR(16) NOT NULL DEFAULT ''", "record_before {bytes}", "record_headers {bytes}",
			"record_schema {bytes}", "schema_number BIGINT"}},
		indexes: []index{{"reel_rejects_by_data_step", "pipeline, data_step"}}},
	{name: "reel_kfk_offsets", key: "pipeline, partition_name", columns: `
		pipeline {name} NOT NULL, partition_name {name} NOT NULL, step BIGINT NOT NULL, until_int BIGINT NOT NULL`},
}

type table struct {
	name, key string
	// columns are those of version 1, and added has a definition for each later one.
	columns string
	added   byVersion
	indexes []index
}

type byVersion map[int][]string

type index struct{ name, columns string }

// create returns the statements that make the table, whole, if it is missing. A
// new ledger therefore needs no right to alter tables.
func (t table) create(d *dialect.Dialect) []string {
	columns := strings.Join(slices.Concat([]string{t.columns}, t.addedAfter(1)), ", ") + ", PRIMARY KEY (" + t.key + ")"
	var indexes []string
	for _, i := range t.indexes {
		if d == dialect.MySQL { // it has no CREATE INDEX IF NOT EXISTS
			columns += fmt.Sprintf(", INDEX %s (%s)", i.name, i.columns)
		} else {
			indexes = append(indexes, fmt.Sprintf("CREATE INDEX IF NOT EXISTS %s ON %s (%s)", i.name, t.name, i.columns))
		}
	}
	create := d.Types.Replace(fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) {options}", t.name, columns))
	return slices.Insert(indexes, 0, create)
}

// addedAfter returns the definitions of the columns that a version lacks.
func (t table) addedAfter(version int) (definitions []string) {
	for _, later := range slices.Sorted(maps.Keys(t.added)) {
		if later > version {
			definitions = append(definitions, t.added[later]...)
		}
	}
	return definitions
}

var word = regexp.MustCompile(`\w+`)

// forVersion makes a query fit an older version, by putting its default in the place of
// each column that was added later. No other word of a query may be the name of one.
func forVersion(version int, query string) string {
	defaults := map[string]string{}
	for _, t := range tables {
		for _, definition := range t.addedAfter(version) {
			name, _, _ := strings.Cut(definition, " ")
			_, value, _ := strings.Cut(definition, " DEFAULT ")
			defaults[name] = cmp.Or(value, "NULL")
		}
	}
	return word.ReplaceAllStringFunc(query, func(name string) string { return cmp.Or(defaults[name], name) })
}
