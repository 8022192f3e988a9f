package pipefile

import (
	"regexp"
	"testing"
)

// Ledgers hold revisions, so each of these is fixed for good. What stands between
// ‹ and › says how to connect, how fast to go or where to begin, and must not count.
func TestRevisionsAreThoseReleased(t *testing.T) {
	const cursor = "cursor: [a, b], order: desc, timezone: UTC, key: k, time: t, decimals: number‹, lag: 5s›"
	const toFolder = "\nsink: {url: 'file:out', format: csv}"
	for _, c := range []struct{ revision, text string }{
		{"0ac9f5a38dbc", "source: {url: 'sqlite:a', query: SELECT 1, setup: PRAGMA a, tables: t, repeat: false, " + cursor + "‹, start: 1›}\ntransform: .a\non_reject: keep\n" +
			"sink: {url: 'mysql://h/db', table: t, mode: upsert, key: k, new_fields: add, step_column: s, round: true}" +
			"‹\nledger: sqlite:b\nkeep: 9d\nstep: {records: 1, bytes: 1MiB, interval: 2s, rate: 3}›"},
		{"17e438465ff6", "source: {url: 'kafka://u:p@localhost/a', topics: b, sasl: scram-sha-256‹, brokers: 'localhost:1', tls: {}, group: g, start: latest, shared: true›}\n" +
			"sink: {url: 'kafka://localhost/c', partitions: 2, replicas: 1, compression: zstd‹, commits_topic: m, tls: false›}\n" +
			"engine: {url: 'spark://localhost', sql: FROM step, setup: SET a = 1‹, token: t, tls: true, tasks: 2›}"},
		{"3a948f19bd0e", "source: {url: 'kafka://localhost/a', group: g}\nledger: mysql://h/db\nkfk_offset: true" + toFolder},
		{"8e3f794dbe47", "source: {url: 'mongodb://localhost/db', collection: c, filter: '{}', " + cursor + "‹, after: 1›}" + toFolder},
		{"50cfc9122f5c", `source: {url: 'opensearch://localhost', index: i, filter: '{"match_all": {}}', ` + cursor + "‹, api_key: YTpi, tls: true›}" + toFolder},
		{"c70da4c1c76e", "source: {url: 'cassandra://localhost/k', table: t, consistency: all‹, tls: true, lag: null›}" + toFolder},
		{"86fedc3f00b6", "source: {url: 'spark://localhost', query: SELECT 1, setup: SET a = 1, repeat: true‹, token: t, tls: true›}" + toFolder},
		{"5028f4140e09", "source: {url: 'file:a.csv', key: k, time: t, time_format: dmy, timezone: UTC, format: csv, encoding: gbk, delimiter: tab, decimal: comma, thousands: space, header_line: 2}\n" +
			"transform: {command: [go, a]‹, timeout: 1s›}\nsink: {url: 'exec:', command: go‹, timeout: 1s›}"},
	} {
		for _, optional := range []string{"$1", ""} {
			text := "name: p\n" + uncounted.ReplaceAllString(c.text, optional)
			if f, err := loadText(t, text); err != nil {
				t.Errorf("%v\n%s", err, text)
			} else if f.Pipeline.Revision != c.revision {
				t.Errorf("the revision is %s, want %s\n%s", f.Pipeline.Revision, c.revision, text)
			}
		}
	}
}

var uncounted = regexp.MustCompile(`‹([^›]*)›`)
