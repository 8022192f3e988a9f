package e2e

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// A track is one of Chinook's. There are 3,503 of them in 25 genres.
type track struct {
	ID       int     `json:"id"`
	Genre    int     `json:"genre"`
	Name     string  `json:"name"`
	Composer *string `json:"composer"`
	Price    float64 `json:"price"`
}

// A trackStore is an empty store that gives tracks by the cursor genre.
type trackStore struct {
	source settings
	// add makes the tracks readable, by the names in their JSON.
	add func([]track)
}

func chinookTracks(t *testing.T) (tracks []track) {
	db := open(t, testenv.SQLite(t))
	loadChinook(t, db)
	rows, err := db.Query("SELECT TrackId, GenreId, Name, Composer, UnitPrice FROM Track ORDER BY TrackId")
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var k track
		must(t, rows.Scan(&k.ID, &k.Genre, &k.Name, &k.Composer, &k.Price))
		tracks = append(tracks, k)
	}
	must(t, rows.Err())
	return tracks
}

// streamTracks takes a store through small steps, crashes, later records and a
// rewind, into Kafka and into PostgreSQL.
func streamTracks(t *testing.T, newStore func(*testing.T) trackStore) {
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		k := newTopic(t, 2)
		streamTracksTo(t, newStore(t), k.settings(), k.values)
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		db := open(t, testenv.Postgres(t))
		db.exec("CREATE TABLE track (id int, genre int, name text, composer text, price numeric)")
		streamTracksTo(t, newStore(t), db.table("track").with(settings{"new_fields": "ignore"}),
			func() []string { return db.column("SELECT row_to_json(track) FROM track") })
	})
}

func streamTracksTo(t *testing.T, store trackStore, sink settings, delivered func() []string) {
	tracks := chinookTracks(t)
	store.add(tracks)
	p := newPipeline(t, settings{"source": store.source, "sink": sink, "step": settings{"records": 7, "interval": "50ms"}})
	worker := p.start("run")
	for _, n := range []int{100, 1000, 2000} {
		p.reaches(worker, n)
		worker.kill()
		worker = p.start("run", "--takeover")
	}
	p.reaches(worker, len(tracks))
	for i := range 20 {
		later := track{ID: len(tracks) + 1, Genre: 100 + i, Name: "later " + strconv.Itoa(i), Price: 0.5}
		tracks = append(tracks, later)
		store.add([]track{later})
	}
	p.reaches(worker, len(tracks))
	worker.stop()
	expectTracks(t, delivered(), tracks, 0)

	done := slices.DeleteFunc(p.steps(), func(s reel.Step) bool { return s.Kind != reel.KindData || s.State != reel.StateDone })
	target, again := done[len(done)-30], 0
	for _, step := range done {
		if step.Count > 7 {
			t.Fatalf("step %d has %d records", step.Number, step.Count)
		} else if step.Number > target.Number {
			again += int(step.Count)
		}
	}
	p.run("rewind", "--to-step", strconv.FormatInt(target.Number, 10), "--keep-output", "--yes")
	p.drain()
	expectTracks(t, delivered(), tracks, again)
}

// expectTracks checks that each track came whole and once, but so many of them twice.
func expectTracks(t *testing.T, values []string, tracks []track, twice int) {
	t.Helper()
	times := make([]int, len(tracks))
	for _, value := range values {
		var got track
		must(t, json.Unmarshal([]byte(value), &got))
		spelt, _ := json.Marshal(got)
		if want, _ := json.Marshal(tracks[got.ID-1]); string(spelt) != string(want) {
			t.Fatalf("got %s, want %s", value, want)
		}
		times[got.ID-1]++
	}
	if least, most := slices.Min(times), slices.Max(times); least != 1 || most > 2 || len(values) != len(tracks)+twice {
		t.Fatalf("%d records for %d tracks and %d repeats; each came from %d to %d times", len(values), len(tracks), twice, least, most)
	}
}
