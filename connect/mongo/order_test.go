package mongo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
	"github.com/reel/reel/internal/test/testenv/mongotest"
)

// sortable has values of every kind, some of which compare equal.
var sortable = []string{
	`1`, `1.0`, `{"$numberLong":"1"}`, `{"$numberDecimal":"1.00"}`, `0.1`, `{"$numberDecimal":"0.1"}`, `9007199254740993`, `9007199254740992.0`,
	`{"$numberDouble":"-Infinity"}`, `{"$numberDecimal":"1E+6000"}`, `""`, `"a"`, `"A"`, `"B"`, `{"$symbol":"a"}`, `{}`, `{"x":1}`, `{"x":[null,"a"]}`,
	`{"$binary":{"base64":"","subType":"00"}}`, `{"$uuid":"00112233-4455-6677-8899-aabbccddeeff"}`, `{"$oid":"000000000000000000000000"}`,
	`{"$oid":"5f0000000102030405060708"}`, `false`, `true`, `{"$date":{"$numberLong":"-5"}}`, `{"$date":"2021-05-01T00:00:00Z"}`, `{"$timestamp":{"t":5,"i":1}}`,
	`null`, `{"$numberDouble":"NaN"}`, `{"$numberDecimal":"NaN"}`,
}

// sortedByServer returns the field n of the reachable documents, as one sort gives them.
func sortedByServer(t *testing.T, db *mongotest.Database, o order) (all []int) {
	found, err := db.Collection("docs").Find(t.Context(), bson.D{}, options.Find().SetSort(o.sort()))
	must(t, err)
	for found.Next(t.Context()) {
		if kindOf(lookUp(found.Current, o.fields[0])) >= kindNumber {
			all = append(all, int(found.Current.Lookup("n").Int32()))
		}
	}
	must(t, found.Err())
	return all
}

func TestPagesAgreeWithOneSort(t *testing.T) {
	t.Parallel()
	for seed, c := range []struct {
		name, create        string
		indexed, descending bool
	}{
		{"indexed", ``, true, false}, {"descending", ``, true, true}, {"unindexed", ``, false, false},
		{"collation", `, "collation": {"locale": "en", "strength": 1}`, true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			db, random := mongotest.New(t), rand.New(rand.NewPCG(uint64(seed), 0))
			db.Run(`{"create": "docs"` + c.create + `}`)
			if c.indexed {
				db.Run(`{"createIndexes": "docs", "indexes": [{"name": "i", "key": {"a": 1, "m.b": 1, "_id": 1}}]}`)
			}
			pool := slices.DeleteFunc(slices.Clone(sortable), func(v string) bool { return c.create != "" && v == `{"$symbol":"a"}` })
			var docs []string
			for n := range 4 * len(pool) {
				a, b := pool[n%len(pool)], `{"b":`+pool[random.IntN(len(pool))]+`}`
				if n >= 2*len(pool) { // one run of ties, in which b has every value
					a, b = pool[n%4], `{"b":`+pool[n%len(pool)]+`}`
				}
				if n%7 == 0 {
					b = `3`
				}
				id := fmt.Sprintf([]string{`%d`, `"%d"`, `{"$oid":"%024d"}`}[random.IntN(3)], n)
				docs = append(docs, fmt.Sprintf(`{"_id":%s,"n":%d,"a":%s,"m":%s}`, id, n, a, b))
			}
			db.Insert("docs", docs...)
			o := by("a", "m.b")
			o.Descending = c.descending
			want := sortedByServer(t, db, order{[]string{"a", "m.b", "_id"}, c.descending})
			r := open(t, db, o)
			if int(r.info.Unreachable) != len(docs)-len(want) || r.warns("createIndex") == c.indexed {
				t.Errorf("%d of %d documents are in reach, and Describe says %+v", len(want), len(docs), r.info)
			}
			open(t, db, o).expect(7, want...)

			// Every document is once a range's start, and the ranges' ends fall anywhere.
			bounds, err := r.source.Bounds(t.Context())
			must(t, err)
			r.at.Until = bounds[0].Until
			var positions []reel.Position
			for _, n := range want {
				got, err := r.step(1)
				if must(t, err); !slices.Equal(numbers(t, got), []int{n}) {
					t.Fatalf("after %v came %v, want %d", positions[max(0, len(positions)-1):], numbers(t, got), n)
				}
				positions = append(positions, r.at.From)
			}
			for range 40 {
				i, j := random.IntN(len(want)), random.IntN(len(want))
				r.at.From, r.at.Until = positions[min(i, j)], positions[max(i, j)]
				got, err := r.step(1000)
				if must(t, err); !slices.Equal(numbers(t, got), want[min(i, j)+1:max(i, j)+1]) {
					t.Fatalf("(%s, %s] holds %v", positions[min(i, j)], positions[max(i, j)], numbers(t, got))
				}
			}
		})
	}
}

// examinedBy returns how many index entries or documents the server goes through for some work.
func examinedBy(t *testing.T, db *mongotest.Database, work func() error) (examined int) {
	db.Run(`{"create": "system.profile", "capped": true, "size": 16000000}`)
	db.Run(`{"profile": 2}`)
	must(t, work())
	db.Run(`{"profile": 0}`)
	found, err := db.Collection("system.profile").Find(t.Context(), bson.D{})
	must(t, err)
	var operations []struct {
		Keys int `bson:"keysExamined"`
		Docs int `bson:"docsExamined"`
	}
	must(t, found.All(t.Context(), &operations))
	for _, operation := range operations {
		examined += max(operation.Keys, operation.Docs)
	}
	return examined
}

func TestAPollDoesNotGoThroughOldDocuments(t *testing.T) {
	t.Parallel()
	var docs []string
	for n := range 500 {
		docs = append(docs, fmt.Sprintf(`{"_id":%d,"n":%[1]d}`, n))
	}
	db, o := docsIn(t, docs...), by()
	o.Filter = `{"n": {"$gt": 498}}`
	r := open(t, db, o)
	r.expect(10, 499)
	if examined := examinedBy(t, db, func() error { _, err := r.step(10); return err }); examined == 0 || examined > 20 {
		t.Errorf("a poll examined %d entries", examined)
	}
}

func TestTiesCostNoMoreThanOtherDocuments(t *testing.T) {
	t.Parallel()
	const total = 3000
	for _, descending := range []bool{false, true} {
		db := docsIn(t)
		db.Run(`{"createIndexes": "docs", "indexes": [{"name": "i", "key": {"a": 1, "_id": 1}}]}`)
		var docs []string
		for n := range total {
			docs = append(docs, fmt.Sprintf(`{"_id":%d,"a":%d}`, n*7%total, n/1000))
		}
		db.Insert("docs", docs...)
		o := by("a")
		o.Descending, o.Filter = descending, `{"hidden": {"$ne": true}}`
		r := open(t, db, o)
		var all []reel.Record
		examined := examinedBy(t, db, func() (err error) {
			all, err = r.copy(50)
			return err
		})
		if len(all) != total || examined < total || examined > total*3/2 {
			t.Errorf("descending %v: the server examined %d entries for %d of %d documents", descending, examined, len(all), total)
		}
	}
}

func TestMixedTypesAreCopiedButNotFollowed(t *testing.T) {
	t.Parallel()
	db := docsIn(t, `{"_id":"k","n":3}`, `{"_id":2,"n":2}`, `{"_id":{"$oid":"5f0000000102030405060708"},"n":4}`, `{"_id":1,"n":1}`)
	r := open(t, db, by())
	expectWords(t, r.info.Unfollowable, "mixed types", "number", `{"_id": {"$type": "objectId"}}`)
	r.at.From = `1` // as after a restart
	r.expect(1, 2, 3, 4)

	o := by()
	o.Start = []string{"1"}
	_, err := newSourceOn(t, db, o).Describe(t.Context())
	expectRefusal(t, err, "start: ", "mixed types")

	o.Start, o.Filter = nil, `{"_id": {"$type": "objectId"}}`
	r = open(t, db, o)
	must(t, r.info.Unfollowable)
	r.expect(1, 4)
}

func TestWhatCannotBeFollowedStopsTheRun(t *testing.T) {
	t.Parallel()
	for later, words := range map[string]string{
		`{"at":7}`:                            "mixed types",
		`{"at":{"$timestamp":{"t":5,"i":1}}}`: "mixed types",
		`{"_id":9,"at":[1,2]}`:                "_id 9 has a value of type array",
		`{"_id":9,"at":[]}`:                   "_id 9 has a value of type array",
		`{"_id":9,"at":{"$maxKey":1}}`:        "_id 9 has a value of type max key",
	} {
		t.Run(later, func(t *testing.T) {
			t.Parallel()
			db := docsIn(t, `{"n":1,"at":{"$date":"2021-05-01T00:00:00Z"}}`)
			r := open(t, db, by("at"))
			r.expect(5, 1)
			db.Insert("docs", later)
			if _, err := r.source.Describe(t.Context()); err != nil { // as after an outage
				expectRefusal(t, err, words)
			}
			expectRefusal(t, r.stops(), words)
		})
	}
}

func TestDocumentsWithoutACursorAreCounted(t *testing.T) {
	t.Parallel()
	db := docsIn(t, `{"n":1,"at":1}`, `{"n":2}`)
	store := &store{database: func() (*mongo.Database, error) { return db.Database, nil }, options: by("at"), order: order{fields: []string{"at", "_id"}}}
	r := describe(t, keyset.NewSource(store, keyset.Options(store.options.CursorOptions)))
	if r.info.Unreachable != 1 || !r.warns("in 1 of the documents") {
		t.Errorf("Describe says %+v", r.info)
	}
	db.Insert("docs", `{"at":null}`, `{"at":{"$numberDouble":"NaN"}}`, `{}`, `{"n":3,"at":3}`)
	r.expect(5, 1, 3)
	if n, err := newCollection(store, db.Database).Unreachable(t.Context()); n != 4 || err != nil {
		t.Errorf("counted %d, %v; want 4", n, err)
	}
}

func TestAnArrayAmongOtherValuesIsAnError(t *testing.T) {
	t.Parallel()
	for _, middle := range []string{`{"b":[4,6]}`, `[{"b":5}]`} {
		_, err := open(t, docsIn(t, `{"a":{"b":1}}`, `{"_id":"odd","a":`+middle+`}`, `{"a":{"b":9}}`), by("a.b")).copy(1)
		expectRefusal(t, err, `_id "odd"`, "array")
	}
}

func TestATypeBehindThePositionIsAnError(t *testing.T) {
	t.Parallel()
	r := open(t, docsIn(t, `{"at":"2021-05-02"}`), by("at"))
	r.at.From = `[{"$date":"2021-05-01T00:00:00Z"},1]`
	expectRefusal(t, r.stops(), "of type date", "string")
}

func TestObjectIDOfMidnightIsNoDate(t *testing.T) {
	t.Parallel()
	midnight := time.Now().UTC().Truncate(24 * time.Hour).Unix()
	db := docsIn(t, fmt.Sprintf(`{"_id":{"$oid":"%08x0000000000000001"},"n":1}`, midnight))
	open(t, db, by()).expect(1, 1)
}
