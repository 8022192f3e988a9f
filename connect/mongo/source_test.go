package mongo

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/mongotest"
	"github.com/reel/reel/reeltest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, cursor := range map[string][]string{"id": nil, "ties": {"meta.at"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := mongotest.New(t)
			reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
				o := by(cursor...)
				o.Collection = testenv.Name(t)
				must(t, db.CreateCollection(t.Context(), o.Collection))
				return reeltest.SourceFixture{
					Open: func() reel.Source { return newSourceOn(t, db, o) },
					Append: func(ids ...int64) {
						var docs []string
						for _, id := range ids {
							docs = append(docs, fmt.Sprintf(`{"_id":%d,"id":%[1]d,"meta":{"at":{"$date":{"$numberLong":"%d"}}}}`, id, id/4))
						}
						db.Insert(o.Collection, docs...)
					},
				}
			})
		})
	}
}

var may = []string{
	`{"_id":{"$oid":"608c9a000000000000000001"},"n":1,"at":{"$date":"2021-05-01T00:00:00Z"},"f":0.1,"d":{"$numberDecimal":"0.1"},"s":"10"}`,
	`{"_id":{"$oid":"608deb800000000000000002"},"n":2,"at":{"$date":"2021-05-02T00:00:00Z"},"f":0.2,"d":{"$numberDecimal":"0.2"},"s":"20"}`,
	`{"_id":{"$oid":"608deb800000000000000003"},"n":3,"at":{"$date":"2021-05-02T00:00:00Z"},"f":0.2,"d":{"$numberDecimal":"0.2"},"s":"20"}`,
	`{"_id":{"$oid":"608f3d000000000000000004"},"n":4,"at":{"$date":"2021-05-03T00:00:00Z"},"f":0.3,"d":{"$numberDecimal":"0.3"},"s":"3"}`,
}

// Ledgers hold such positions: each must resume as it does here.
func TestStoredPositionsResume(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	for _, c := range []struct {
		cursor   []string
		from, to reel.Position
	}{
		{nil, `{"$oid":"608deb800000000000000002"}`, `{"$oid":"608f3d000000000000000004"}`},
		{nil, `{"$before":{"$oid":"608deb800000000000000003"}}`, `{"$oid":"608f3d000000000000000004"}`},
		{[]string{"at"}, `[{"$date":"2021-05-02T00:00:00Z"},{"$oid":"608deb800000000000000002"}]`, `[{"$date":"2021-05-03T00:00:00Z"},{"$oid":"608f3d000000000000000004"}]`},
		{[]string{"f"}, `[{"$numberDouble":"0.2"},{"$oid":"608deb800000000000000002"}]`, `[{"$numberDouble":"0.3"},{"$oid":"608f3d000000000000000004"}]`},
		{[]string{"n"}, `[2]`, `[4,{"$oid":"608f3d000000000000000004"}]`},
		{[]string{"n"}, `{"$before":[3]}`, `[4,{"$oid":"608f3d000000000000000004"}]`},
	} {
		r := open(t, db, by(c.cursor...))
		r.at.From = c.from
		if r.expect(1, 3, 4); r.at.From != c.to {
			t.Errorf("reading from %s ended at %s, want %s", c.from, r.at.From, c.to)
		}
	}
	id := open(t, db, by("at")).info.Identity
	if before, after, _ := strings.Cut(id, " (UUID "); before != "MongoDB "+db.Name()+".docs" || after[36:] != ") by at, _id" {
		t.Errorf("the identity is %q", id)
	}
}

func TestStartAndAfterTakeTheCursorsType(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	for _, c := range []struct {
		o    CursorOptions
		want []int
	}{
		{CursorOptions{Start: []string{"2021-05-02"}}, []int{2, 3, 4}},
		{CursorOptions{After: []string{"608deb800000000000000002"}}, []int{3, 4}},
		{CursorOptions{Cursor: []string{"at"}, Start: []string{"2021-05-02"}}, []int{2, 3, 4}},
		{CursorOptions{Cursor: []string{"at"}, After: []string{"2021-05-02 02:00:00"}, Timezone: time.FixedZone("", 3*3600)}, []int{2, 3, 4}},
		{CursorOptions{Cursor: []string{"at"}, After: []string{`{"$date":"2021-05-02T00:00:00Z"}`}}, []int{4}},
		{CursorOptions{Cursor: []string{"at"}, Start: []string{"2021-05-02", "608deb800000000000000003"}}, []int{3, 4}},
		{CursorOptions{Cursor: []string{"at"}, Start: []string{"2021-05-02"}, Descending: true}, []int{3, 2, 1}},
		{CursorOptions{Cursor: []string{"at"}, After: []string{"2021-05-02"}, Descending: true}, []int{1}},
		{CursorOptions{Cursor: []string{"at"}, Start: []string{"2022-01-01"}}, nil},
		{CursorOptions{Cursor: []string{"f"}, After: []string{"0.2"}}, []int{4}},
		{CursorOptions{Cursor: []string{"d"}, Start: []string{"0.2"}}, []int{2, 3, 4}},
		{CursorOptions{Cursor: []string{"s"}, After: []string{"20"}}, []int{4}},
	} {
		open(t, db, SourceOptions{Collection: "docs", CursorOptions: c.o}).expect(2, c.want...)
	}
	o := by("at")
	o.Start = []string{"yesterday"}
	_, err := newSourceOn(t, db, o).Describe(t.Context())
	expectRefusal(t, err, "start: ", "date", "2021-01-15")

	empty := docsIn(t)
	o.Start = []string{"2021-05-03"}
	r := open(t, empty, o)
	empty.Insert("docs", may...)
	r.expect(2, 4)
}

func TestKeyTimeAndDecimals(t *testing.T) {
	t.Parallel()
	db, o := docsIn(t, `{"_id":7,"who":{"name":"a\"b"},"at":"2021-05-01 03:00:00","price":{"$numberDecimal":"19.90"}}`), by()
	read := func() string {
		all, err := open(t, db, o).copy(1)
		must(t, err)
		return fmt.Sprintf("%s %d %v %s", all[0].Key, all[0].Offset, all[0].Time.Year() == 2021 && all[0].Time.UTC().Hour() == 0, all[0].Value)
	}
	if got := read(); got != `7 7 false {"_id":7,"who":{"name":"a\"b"},"at":"2021-05-01 03:00:00","price":19.90}` {
		t.Error(got)
	}
	o.Key, o.Time, o.Timezone, o.DecimalsAsStrings = []string{"who.name"}, "at", time.FixedZone("", 3*3600), true
	if got := read(); got != `a"b 7 true {"_id":7,"who":{"name":"a\"b"},"at":"2021-05-01 03:00:00","price":"19.90"}` {
		t.Error(got)
	}
	if all, err := open(t, docsIn(t, may[0]), by()).copy(1); err != nil || string(all[0].Key) != "608c9a000000000000000001" || all[0].Offset != reel.NoOffset {
		t.Errorf("got %+v, %v", all, err)
	}
}

func TestRecordsNameTheirCollection(t *testing.T) {
	t.Parallel()
	db := docsIn(t, `{"_id":1,"at":1}`)
	for distinct, o := range map[bool]SourceOptions{true: by(), false: by("at")} {
		r := open(t, db, o)
		all, err := r.copy(1)
		must(t, err)
		if want := (reel.Schema{Namespace: db.Name(), Table: o.Collection, Distinct: distinct}).Shared(); all[0].Schema != want || r.info.Schemas[0] != want {
			t.Errorf("got %+v, want %+v", all[0].Schema, want)
		}
	}
}

func TestLagHoldsBackAnObjectIDByItsTime(t *testing.T) {
	t.Parallel()
	aged := func(n int, age time.Duration) string {
		return fmt.Sprintf(`{"_id":{"$oid":"%s"},"n":%d}`, bson.NewObjectIDFromTimestamp(time.Now().Add(-age)).Hex(), n)
	}
	db, o := docsIn(t, aged(1, 3*time.Hour), aged(3, time.Minute), aged(4, -time.Hour)), by()
	o.Lag = new(time.Hour)
	r := open(t, db, o)
	for n := range 2 {
		got, err := r.step(10)
		if must(t, err); fmt.Sprint(numbers(t, got)) != fmt.Sprint([]int{n + 1}) {
			t.Fatalf("poll %d gave %v", n, numbers(t, got))
		}
		db.Insert("docs", aged(2, 2*time.Hour))
	}
	if !r.warns("read only once its time has come") {
		t.Errorf("the warnings are %q", r.info.Warnings)
	}
	o.Lag = nil
	expectWords(t, open(t, db, o).info.Unfollowable, "needs lag", "ObjectId")
}

func TestAnIDThatNeedNotRiseIsFollowedOnlyIfNamed(t *testing.T) {
	t.Parallel()
	db := docsIn(t, `{"_id":"b","n":2}`, `{"_id":"a","n":1}`)
	r := open(t, db, by())
	expectWords(t, r.info.Unfollowable, "string", "--until-empty")
	r.expect(1, 1, 2)
	must(t, open(t, db, by("_id")).info.Unfollowable)
}

func TestViews(t *testing.T) {
	t.Parallel()
	db, o := docsIn(t, `{"_id":1,"n":[1,2,3]}`, `{"_id":2,"n":4}`), by()
	db.Run(`{"create": "lines", "viewOn": "docs", "pipeline": [{"$unwind": "$n"}]}`)
	o.Collection = "lines"
	r := open(t, db, o)
	_, err := r.copy(2)
	expectRefusal(t, err, "several documents", "position 1")
	if r.warns("sorts view") {
		t.Errorf("the warnings are %q", r.info.Warnings)
	}
	o.Cursor = []string{"_id", "n"}
	r = open(t, db, o)
	if r.expect(2, 1, 2, 3, 4); !r.warns("sorts view") {
		t.Errorf("the warnings are %q", r.info.Warnings)
	}
}

func TestAReplacedCollectionIsNoticed(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	following, copying := open(t, db, by()), open(t, db, by())
	following.expect(10, 1, 2, 3, 4)
	copying.at.Until = following.at.From
	for _, change := range []string{`{"drop": "docs"}`, `{"create": "docs"}`} {
		db.Run(change)
		for _, r := range []*reader{following, copying} {
			if _, err := r.step(10); !errors.Is(err, reel.ErrChanged) {
				t.Errorf("after %s, reading %v gave %v", change, r.at, err)
			}
		}
	}
	if now := open(t, db, by()).info.Identity; now == following.info.Identity {
		t.Errorf("the identity is still %q", now)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	db := docsIn(t, `{"_id":1,"meta":{"at":1}}`)
	for words, o := range map[string]SourceOptions{
		`no collection "doc" that this user can see: it has docs`: {Collection: "doc"},
		`field "meta.ta": the first has _id, meta.at`:             by("meta.ta"),
		`key: no document`:       {Collection: "docs", CursorOptions: CursorOptions{Key: []string{"id"}}},
		`unknown operator: $gtt`: {Collection: "docs", Filter: `{"a": {"$gtt": 1}}`},
	} {
		_, err := newSourceOn(t, db, o).Describe(t.Context())
		expectRefusal(t, err, words)
	}
	if r := open(t, db, SourceOptions{Collection: "docs", Filter: `{"meta.at": "1"}`}); !r.warns("filter matches no document") {
		t.Errorf("the warnings are %q", r.info.Warnings)
	}
}

func TestBadOptionsAreRefusedAtOnce(t *testing.T) {
	for words, o := range map[string]SourceOptions{
		"collection: missing":         {},
		"filter: it is not JSON":      {Collection: "docs", Filter: `{paid: true}`},
		"filter: it is not an object": {Collection: "docs", Filter: `[1]`},
		"filter: ":                    {Collection: "docs", Filter: `{"a": {"$oid": "x"}}`},
		`cursor: "a..b"`:              by("a..b"),
		`cursor: "$natural"`:          by("$natural"),
		`cursor: names "a" twice`:     by("a", "a"),
		"after: has 2 values":         {Collection: "docs", CursorOptions: CursorOptions{After: []string{"1", "2"}}},
	} {
		_, err := NewSource(nil, o)
		expectWords(t, err, words)
	}
}

func numbered(first, last int, name string) (docs []string) {
	for n := first; n <= last; n++ {
		docs = append(docs, fmt.Sprintf(`{"_id":%d,"n":%[1]d,"at":%d,"name":"%s %[1]d"}`, n, n/3, name))
	}
	return docs
}

func TestAnEmptiedCollectionIsNoticedAndAPurgeIsNot(t *testing.T) {
	t.Parallel()
	for _, cursor := range [][]string{nil, {"at"}} {
		db := docsIn(t, numbered(1, 40, "old")...)
		first := open(t, db, by(cursor...))
		_, err := first.copy(15)
		must(t, err)
		resume := func() error {
			r := open(t, db, by(cursor...))
			r.at = first.at
			_, err := r.copy(100)
			return err
		}
		for _, harmless := range []string{
			`{"update": "docs", "updates": [{"q": {}, "u": {"$set": {"new": true}}, "multi": true}]}`,
			`{"delete": "docs", "deletes": [{"q": {"_id": 40}, "limit": 0}]}`,
			`{"delete": "docs", "deletes": [{"q": {"_id": {"$lt": 36}}, "limit": 0}]}`,
			`{"delete": "docs", "deletes": [{"q": {}, "limit": 0}]}`,
		} {
			db.Run(harmless)
			must(t, resume())
		}
		db.Insert("docs", `{"_id":1,"n":101,"at":0,"name":"new 1"}`, `{"_id":2,"n":102,"at":0,"name":"new 2"}`)
		if err := resume(); !errors.Is(err, reel.ErrChanged) || !errors.Is(err, reel.ErrRecordsGone) {
			t.Errorf("by %v: got %v", cursor, err)
		}
	}
}

func TestTheDefaultCursorMissesUpdates(t *testing.T) {
	t.Parallel()
	db := docsIn(t, may...)
	expectWords(t, open(t, db, by()).info.MissesUpdates, "set cursor")
	must(t, open(t, db, by("_id")).info.MissesUpdates)
}
