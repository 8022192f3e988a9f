package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/kafka/kafkaheader"
	"github.com/reel/reel/internal/test/testenv"
)

// changed has an update and a delete in the reserved headers, and a record of another writer.
func changed(t *testing.T) *topic {
	k := newTopic(t, 1)
	headers := func(table, op string) []kgo.RecordHeader {
		return []kgo.RecordHeader{{Key: kafkaheader.Schema, Value: []byte("AAAAAAAAAAAA")}, {Key: kafkaheader.Table, Value: []byte(table)},
			{Key: kafkaheader.Op, Value: []byte(op)}, {Key: kafkaheader.Before, Value: []byte(`{"secret":1}`)}}
	}
	k.send(&kgo.Record{Key: []byte("1"), Value: []byte(`{"id":1}`), Headers: append(headers("s.a%2Eb", "update"), kgo.RecordHeader{Key: "own", Value: []byte("x")})},
		&kgo.Record{Key: []byte("2"), Headers: headers("c", "delete")},
		&kgo.Record{Key: []byte("3"), Value: []byte(`{"id":3}`)})
	return k
}

func (k *topic) send(records ...*kgo.Record) {
	k.with(func(ctx context.Context, client *kgo.Client) {
		must(k.t, client.ProduceSync(ctx, records...).FirstErr())
	}, kgo.DefaultProduceTopic(k.name))
}

// expectHeaders compares the names of the headers of the topic's first records.
func (k *topic) expectHeaders(sql string, want ...string) {
	var got []string
	k.with(func(ctx context.Context, client *kgo.Client) {
		for len(got) < len(want) {
			fetched := client.PollFetches(ctx)
			must(k.t, fetched.Err())
			for r := range fetched.RecordsAll() {
				var names []string
				for _, h := range r.Headers {
					names = append(names, strings.TrimPrefix(h.Key, "reel-"))
				}
				got = append(got, strings.Join(names, " "))
			}
		}
	}, kgo.ConsumeTopics(k.name))
	if !slices.Equal(got, want) {
		k.t.Errorf("%s gives the headers %q, want %q", sql, got, want)
	}
}

func TestStoreSparkEngineSeesChanges(t *testing.T) {
	t.Parallel()
	testenv.Spark(t)
	k, db := changed(t), open(t, testenv.Postgres(t))
	source := k.settings()
	newPipeline(t, settings{"source": source, "engine": onSpark(t, ""), "sink": db.table("plain")}).drain()
	db.expectRows("SELECT string_agg(column_name, ' ' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 'plain'",
		"key value topic partition offset timestamp timestampType headers _reel_step")
	db.expectRows(`SELECT headers::jsonb FROM plain ORDER BY "offset"`, `[{"key": "own", "value": "eA=="}]`, "<null>", "<null>")

	p := newPipeline(t, settings{"source": source, "sink": db.table("latest").with(settings{"mode": "upsert", "key": "id"}),
		"engine": onSpark(t, "SELECT CAST(key AS STRING) AS id, _reel_table AS kind, _reel_op AS op FROM step_changes")})
	p.drain()
	const all = "SELECT id, kind, op FROM latest ORDER BY id"
	db.expectRows(all, "1,a.b,update", "2,c,delete", "3,<null>,<null>")

	k.send(&kgo.Record{Key: kafkaheader.Truncate{ID: "x", Partitions: 1}.Key(), Value: []byte{}, Headers: []kgo.RecordHeader{{Key: kafkaheader.Op, Value: []byte("truncate")}}},
		&kgo.Record{Key: []byte("4"), Value: []byte{}}, &kgo.Record{Key: []byte("3")})
	p.start("run", "--until-empty").exits(1).says("holds a truncate", "skip_truncates")
	db.expectRows("SELECT count(*) FROM latest", "3")
	p.edit("source:\n", "source:\n  skip_truncates: true\n")
	p.drain()
	db.expectRows("SELECT id FROM latest ORDER BY id", "1", "2", "3", "4")
}

func TestStoreSparkEngineForwardsOnlyTrueHeaders(t *testing.T) {
	t.Parallel()
	testenv.Spark(t)
	from := changed(t)
	for sql, want := range map[string][]string{
		"SELECT * FROM step_changes":                                   {"schema table op before own", "schema table op before", ""},
		"SELECT key, '{}' AS value, headers FROM step":                 {"table op own", "table", ""},
		"SELECT value, headers FROM step":                              {"table op own", "table op", ""},
		"SELECT key, named_struct('n', 1) AS value, headers FROM step": {"table op own schema", "table schema", "schema"},
	} {
		to := newTopic(t, 1)
		newPipeline(t, settings{"source": from.settings(), "engine": onSpark(t, sql), "sink": to.settings()}).drain()
		to.expectHeaders(sql, want...)
	}
}

func TestStoreSparkEngineKeepsSparksTypes(t *testing.T) {
	t.Parallel()
	engine := onSpark(t, "SELECT 1S AS small, 2 AS id, 0.5F AS ratio, CAST(19.9 AS DECIMAL(12,2)) AS fee, X'00ff' AS data, "+
		"TIMESTAMP'2021-03-04 05:06:07.5' AS at, DATE'2021-03-04' AS day, array(1, 2) AS tags, named_struct('a', 1) AS doc FROM step")
	from, between, db := newTopic(t, 1), newTopic(t, 1), open(t, testenv.Postgres(t))
	from.produceIDs(0, 1, 1)
	newPipeline(t, settings{"source": from.settings(), "engine": engine, "sink": db.table("direct")}).drain()
	newPipeline(t, settings{"source": from.settings(), "engine": engine, "sink": between.settings()}).drain()
	newPipeline(t, settings{"source": between.settings(), "sink": db.table("relayed")}).drain()
	for _, table := range []string{"direct", "relayed"} {
		db.expectRows("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '"+table+"'::regclass AND attnum BETWEEN 1 AND 9 ORDER BY attnum",
			"smallint", "integer", "real", "numeric(12,2)", "bytea", "timestamp with time zone", "date", "integer[]", "jsonb")
	}
	db.expectCopy("direct", "relayed", nil)
}
