//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// An inlet is a job's source, as the test reaches it.
type inlet struct {
	settings settings
	// add adds a wave: one id for each strand, from first on.
	add func(ctx context.Context, first int) error
	// ids returns all that the source holds, in its order.
	ids func() []int
}

// An outlet is a job's sink, as the test reaches it.
type outlet struct {
	settings settings
	// has reports whether the wave that starts at first has arrived.
	has func(first int) bool
	// ids returns all that the sink holds, in its order.
	ids func() []int
	// backup is nil for a sink that cannot be backed up, and disk for one on a server.
	backup func() (restore func())
	disk   *disk
}

var (
	newDatabase = map[string]func(testing.TB) string{"postgres": testenv.Postgres, "mysql": testenv.MySQL}
	// arrivals numbers its rows as they come, and has no key that would hide a repeat.
	arrivals = "CREATE TABLE arrivals (arrival SERIAL PRIMARY KEY, id INTEGER, strand INTEGER); CREATE INDEX by_id ON arrivals (id)"
)

func newArrivals(t *testing.T, kind string) (db *database, ids func() []int) {
	db = open(t, newDatabase[kind](t))
	db.exec(arrivals)
	return db, func() []int { return db.ids("arrivals ORDER BY arrival") }
}

func newInlet(t *testing.T, kind string) inlet {
	if kind != "kafka" {
		db, ids := newArrivals(t, kind)
		return inlet{db.table("arrivals").with(settings{"key": "strand"}), func(ctx context.Context, first int) error {
			var rows []string
			for strand := range strands {
				rows = append(rows, fmt.Sprintf("(%d, %d)", first+strand, strand))
			}
			_, err := db.ExecContext(ctx, "INSERT INTO arrivals (id, strand) VALUES "+strings.Join(rows, ", "))
			return err
		}, ids}
	}
	k := newTopic(t, strands)
	client, err := eagerClient(k.broker, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	must(t, err)
	t.Cleanup(client.Close)
	return inlet{k.settings(), func(ctx context.Context, first int) error {
		var wave []*kgo.Record
		for strand := range strands {
			wave = append(wave, &kgo.Record{
				Topic: k.name, Partition: int32(strand), Key: []byte(strconv.Itoa(strand)),
				Value: fmt.Appendf(nil, `{"id":%d,"strand":%d}`, first+strand, strand),
			})
		}
		return client.ProduceSync(ctx, wave...).FirstErr()
	}, k.ids}
}

func newOutlet(t *testing.T, kind string) outlet {
	switch kind {
	case "file":
		return newFolderOutlet(t)
	case "kafka":
		k := newTopic(t, 2)
		seen, _ := watchTopics(t, k.broker, k.name)
		return outlet{settings: k.settings(), has: seen.hasWave, ids: k.ids}
	}
	db, ids := newArrivals(t, kind)
	return outlet{
		settings: db.table("arrivals"), ids: ids,
		backup: func() func() { return db.backup("arrivals", "reel_commits") },
		has: func(first int) bool {
			var n int
			err := db.QueryRow(fmt.Sprintf("SELECT COUNT(DISTINCT id) FROM arrivals WHERE id BETWEEN %d AND %d", first, first+strands-1)).Scan(&n)
			return err == nil && n == strands
		},
	}
}

// backup copies tables that nobody is writing.
func (d *database) backup(tables ...string) (restore func()) {
	d.awaitWriters(tables)
	for _, table := range tables {
		d.exec(fmt.Sprintf("CREATE TABLE backup_%[1]s AS SELECT * FROM %[1]s", table))
	}
	return func() {
		d.awaitWriters(tables)
		for _, table := range tables {
			d.exec(fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s SELECT * FROM backup_%[1]s; DROP TABLE backup_%[1]s", table))
		}
	}
}

// awaitWriters waits for the transactions of killed workers, whose COMMIT may still be on its way.
func (d *database) awaitWriters(tables []string) {
	lock := map[string]string{
		"postgres": "BEGIN; LOCK TABLE %s IN EXCLUSIVE MODE; COMMIT",
		"mysql":    "LOCK TABLES %s WRITE; UNLOCK TABLES",
		"sqlite":   "DELETE FROM %s WHERE 0",
	}
	for _, table := range tables {
		d.exec(fmt.Sprintf(lock[d.dialect], table))
	}
}

func newFolderOutlet(t *testing.T) outlet {
	d := newDisk(t)
	dir := filepath.Join(d.dir, "out")
	// read returns the ids in the files whose names come after one, and the last name.
	read := func(after string) (ids []int, last string) {
		last = after
		files, _ := os.ReadDir(dir) // there is none before the first step
		for _, file := range files {
			if file.IsDir() || file.Name() <= after {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			for line := range strings.Lines(string(text)) {
				var row struct{ ID int }
				must(t, json.Unmarshal([]byte(line), &row))
				ids = append(ids, row.ID)
			}
			last = file.Name()
		}
		return ids, last
	}
	var seen sightings
	var last string
	return outlet{
		settings: settings{"url": "file:" + dir}, disk: d,
		ids: func() []int { ids, _ := read(""); return ids },
		has: func(first int) bool {
			var ids []int
			ids, last = read(last)
			for _, id := range ids {
				seen.Store(id, true)
			}
			return seen.hasWave(first)
		},
		backup: func() func() {
			saved := filepath.Join(d.dir, "backup")
			must(t, os.CopyFS(saved, os.DirFS(dir)))
			return func() {
				must(t, os.RemoveAll(dir))
				must(t, os.Rename(saved, dir))
				last = ""
			}
		},
	}
}

// sightings is a set of ids.
type sightings struct{ sync.Map }

func (s *sightings) has(id int) bool {
	_, ok := s.Load(id)
	return ok
}

func (s *sightings) hasWave(first int) bool {
	for strand := range strands {
		if !s.has(first + strand) {
			return false
		}
	}
	return true
}

// watchTopics notes the committed records of topics by their field "id", or in a series "value".
func watchTopics(t *testing.T, broker string, topics ...string) (seen *sightings, stop func()) {
	client, err := eagerClient(broker, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(250*time.Millisecond))
	must(t, err)
	seen = new(sightings)
	go func() {
		for {
			fetches := client.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			for record := range fetches.RecordsAll() {
				var row struct{ ID, Value int }
				if json.Unmarshal(record.Value, &row) == nil {
					seen.Store(row.ID+row.Value, true)
				}
			}
		}
	}()
	stop = sync.OnceFunc(client.Close)
	t.Cleanup(stop)
	return seen, stop
}
