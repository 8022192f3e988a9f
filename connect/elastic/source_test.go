package elastic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
	"github.com/reel/reel/internal/test/testenv/searchenv"
	"github.com/reel/reel/reeltest"
)

const longID = `"id":{"type":"long"}`

func TestConformance(t *testing.T) {
	t.Parallel()
	reeltest.Source(t, func(t *testing.T) reeltest.SourceFixture {
		x := searchenv.New(t, "", `"number_of_shards":2`) // the first document brings the mapping
		return reeltest.SourceFixture{
			Open: func() reel.Source { return open(t, x.URL, by(x.Name, "id")).Source },
			Append: func(ids ...int64) {
				var added []string
				for _, id := range ids {
					added = append(added, fmt.Sprintf(`{"id":%d}`, id))
				}
				x.Add(added...)
			},
		}
	})
}

func TestTieLargerThanAPage(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, `"seen_at":{"type":"date"}`, `"max_result_window":2`)
	x.Add(documents(1, 5, `,"seen_at":"2020-05-01T12:00:00Z"`)...)
	r := open(t, x.URL, by(x.Name, "seen_at"))
	r.follows(1, 2, 3, 4, 5)
	r.follows()
}

func TestNanosecondsAreNotRounded(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, `"at":{"type":"date_nanos"}`, "")
	r := open(t, x.URL, by(x.Name, "at"))
	for id, at := range []string{"2020-05-01T12:00:00.000000200Z", "2020-05-01T12:00:00.000000700Z"} {
		x.Add(fmt.Sprintf(`{"id":%d,"at":%q}`, id, at))
		if r.follows(id); !strings.HasPrefix(string(r.at), `["`+at+`",`) {
			t.Errorf("the position after %s is %s", at, r.at)
		}
	}
}

func TestLateVisibility(t *testing.T) {
	t.Parallel()
	a := searchenv.New(t, longID, "")
	b := a.Sibling("-b", longID, "")
	a.Do("POST", "/_doc", `{"id":1}`)
	b.Add(`{"id":2}`)
	o := by(a.Name+"*", "id")
	*o.Lag = time.Hour
	r := open(t, a.URL, o)
	r.follows()
	a.Do("POST", "/_refresh", "")
	*o.Lag = time.Nanosecond // the lag has passed
	r.follows(1, 2)
}

func TestNewIndexIsRead(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	r := open(t, x.URL, by(x.Name+"-*", "id"))
	if warnings := r.describe().Warnings; !strings.Contains(warnings[0], "no documents yet") {
		t.Errorf("a pattern that matches nothing gave the warnings %q", warnings)
	}
	r.follows()
	x.Sibling("-a", longID, "").Add(`{"id":1}`)
	r.follows(1)
	x.Sibling("-b", longID, "").Add(`{"id":2}`)
	r.follows(2)
	x.Sibling("-c", `"id":{"type":"date_nanos"}`, "").Add(`{"id":3}`)
	_, err := r.read(t.Context(), "")
	expectError(t, err, true, "do not sort together", "date_nanos in "+x.Name+"-c")
}

// Each shard counts _seq_no from 0, so these documents have twins in the others.
func TestEqualSortValuesAcrossShards(t *testing.T) {
	t.Parallel()
	const mapping = `"n":{"type":"integer"}`
	a := searchenv.New(t, mapping, `"number_of_shards":3,"max_result_window":7`)
	b := a.Sibling("-b", mapping, `"number_of_shards":2`)
	for routing := range 6 { // the same _id in several shards
		a.Do("PUT", fmt.Sprint("/_doc/same?routing=", routing), `{"id":0,"n":1}`)
	}
	a.Add(documents(1, 20, `,"n":1`)...)
	b.Add(documents(21, 30, `,"n":1`)...)
	for _, descending := range []bool{false, true} {
		o := by(a.Name+"*", "n")
		o.Descending = descending
		whole := open(t, a.URL, o)
		whole.step.Records = 1000
		want := whole.ids(whole.drain())
		if sorted := slices.Sorted(slices.Values(want)); len(want) != 33 || !slices.Equal(sorted[2:], span(0, 30)) {
			t.Fatalf("one step gave %v", sorted)
		}
		single := open(t, a.URL, o)
		single.step.Records = 1
		first, err := single.read(t.Context(), whole.at)
		must(t, err)
		a.Do("POST", "/_forcemerge?max_num_segments=1", "")
		single.expect(append(first, single.drain()...), want...)
	}
	a.Do("PUT", "/_settings", `{"max_result_window":3}`)
	_, err := open(t, a.URL, by(a.Name+"*", "n")).read(t.Context(), "")
	expectError(t, err, true, "max_result_window is 3", "raise it")
}

func TestStepsLargerThanTheWindow(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	x.Add(documents(1, 22_000, "")...)
	r := open(t, x.URL, by(x.Name, "id"))
	r.step.Records = 50_000
	r.expect(r.drain(), span(1, 22_000)...)
}

func TestCursorTypes(t *testing.T) {
	t.Parallel()
	rising := map[string][]string{
		"long":          {"-9223372036854775808", "9007199254740992", "9007199254740993", "9223372036854775807"},
		"unsigned_long": {"0", "9223372036854775807", "9223372036854775809", "18446744073709551615"},
		"integer":       {"-2147483648", "0", "1", "2147483647"},
		"short":         {"-32768", "0", "1", "32767"},
		"byte":          {"-128", "0", "1", "127"},
		"double":        {"-1e300", "-0.0", "0.0", "0.30000000000000004"},
		"float":         {"-1.1", "0.1", "1.1", "3e38"},
		"keyword":       {`""`, `"a\"\n"`, `"\uffee"`, `"😀"`},
		"date":          {`"0001-01-01"`, `"1969-12-31T23:59:59.999Z"`, `"2020-01-01"`, `"2020-01-01T00:00:00.001Z"`},
		"date_nanos":    {`"1970-01-01"`, `"2020-01-01"`, `"2020-01-01T00:00:00.000000001Z"`, `"2020-01-01T00:00:00.000000002Z"`},
	}
	kinds := slices.Clone(cursorKinds)
	if isElasticsearch(testenv.Require(t, "REEL_TEST_OPENSEARCH")) { // whose test build lacks the module
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "unsigned_long" })
	}
	var mapping []string
	added := make([]string, 4)
	for _, kind := range kinds {
		mapping = append(mapping, fmt.Sprintf(`%q:{"type":%[1]q}`, kind))
		for id, v := range rising[kind] {
			added[id] += fmt.Sprintf(",%q:%s", kind, v)
		}
	}
	x := searchenv.New(t, strings.Join(mapping, ","), `"number_of_shards":2`)
	for _, id := range []int{2, 0, 3, 1} {
		x.Add(documents(id, id, added[id])...)
	}
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			o := by(x.Name, kind)
			for _, want := range [][]int{{0, 1, 2, 3}, {3, 2, 1, 0}} {
				r := open(t, x.URL, o)
				r.step.Records, o.Descending = 1, true
				r.expect(r.drain(), want...)
			}
		})
	}
}

func TestCursorSettings(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID+`,"on":{"properties":{"day":{"type":"date","format":"dd.MM.yyyy||epoch_millis"}}},"tags":{"type":"long"}`, "")
	for id, day := range []string{"01.05.2020", "02.05.2020", "02.05.2020", "03.05.2020"} {
		x.Do("PUT", fmt.Sprint("/_doc/d", id), fmt.Sprintf("{\r\n  \"id\": %d,\n\"on\": {\"day\": %q}, \"tags\": [%d, %d], \"x\": 0.10}\n", id, day, 10-id, 20+id%3))
	}
	x.Add(`{"id":4}`, `{"id":5,"on":{"day":1588291200000000}}`) // microseconds by mistake: the year 52300
	berlin := time.FixedZone("", 2*3600)
	for _, c := range []struct {
		name string
		set  func(*SourceOptions)
		want []int
	}{
		{"all but the future", func(*SourceOptions) {}, []int{0, 1, 2, 3}},
		{"start", func(o *SourceOptions) { o.Start = []string{"2020-05-02"} }, []int{1, 2, 3}},
		{"after", func(o *SourceOptions) { o.After = []string{"2020-05-02"} }, []int{3}},
		{"start of two", func(o *SourceOptions) { o.Start = []string{"2020-05-02", "2"} }, []int{2, 3}},
		{"after two", func(o *SourceOptions) { o.After = []string{"2020-05-02", "1"} }, []int{2, 3}},
		{"timezone", func(o *SourceOptions) { o.After, o.Timezone = []string{"2020-05-02"}, berlin }, []int{1, 2, 3}},
		{"descending", func(o *SourceOptions) { o.Descending = true }, []int{5, 3, 2, 1, 0}},
		{"descending after", func(o *SourceOptions) { o.Descending, o.After = true, []string{"2020-05-02", "2"} }, []int{1, 0}},
		{"filter", func(o *SourceOptions) { o.Filter = `{"terms": {"id": [1, 3, 4]}}` }, []int{1, 3}},
		{"several values", func(o *SourceOptions) { o.Cursor = []string{"tags"} }, []int{0, 3, 1, 2}},
		{"several values, descending", func(o *SourceOptions) { o.Cursor, o.Descending = []string{"tags"}, true }, []int{0, 1, 2, 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := by(x.Name, "on.day", "id")
			c.set(&o)
			r := open(t, x.URL, o)
			info := r.describe()
			r.at, r.step.Records = info.Start[x.Name], 1
			r.expect(r.drain(), c.want...)
			measured, err := r.Measure(t.Context(), []reel.Range{{Partition: x.Name, From: info.Start[x.Name], Until: r.at}})
			if must(t, err); measured[0].Count != int64(len(c.want)) || info.Unreachable == 0 {
				t.Errorf("measured %v, and %d unreachable", measured, info.Unreachable)
			}
		})
	}
	o := by(x.Name, "on.day")
	if got := open(t, x.URL, o).drain()[0]; string(got.Key) != "d0" || string(got.Value) != `{"id":0,"on":{"day":"01.05.2020"},"tags":[10,20],"x":0.10}` {
		t.Errorf("got the key %s and the value %s", got.Key, got.Value)
	}
	o.Key, o.Time = []string{"id", "on.day"}, "on.day"
	if got := open(t, x.URL, o).drain()[0]; string(got.Key) != `[0,"01.05.2020"]` || !got.Time.Equal(time.Date(2020, 5, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got the key %s and the time %v", got.Key, got.Time)
	}
}

// Ledgers hold these positions: each must go on meaning the same.
func TestStoredPositions(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, `"at":{"type":"date"},"n":{"type":"long"},"x":{"type":"double"},"s":{"type":"keyword"}`, "")
	for id := range 3 {
		x.Do("PUT", fmt.Sprintf("/_doc/d%d?refresh=true&routing=r", id), fmt.Sprintf(`{"id":%d,"at":"2020-05-01","n":9007199254740993,"x":2,"s":"é"}`, id))
	}
	r := open(t, x.URL, by(x.Name, "at", "n", "x", "s"))
	if got, want := r.describe().Identity, "search index "+x.Name+" by at, n, x, s"; got != want {
		t.Errorf("the identity is %q", got)
	}
	const values = `["2020-05-01T00:00:00.000Z",9007199254740993,2.0,"é",`
	for position, want := range map[string][]int{
		values + `0,"` + x.Name + `","d0","r"]`:                   {1, 2},
		values + `1,"` + x.Name + `","a twin"]`:                   {1, 2},
		`{"start":["2020-05-01T00:00:00.000Z"]}`:                  {0, 1, 2},
		`{"after":["2020-05-01T00:00:00.000Z",9007199254740992]}`: {0, 1, 2},
	} {
		r.at = reel.Position(position)
		if r.expect(r.drain(), want...); string(r.at) != values+`2,"`+x.Name+`","d2","r"]` {
			t.Errorf("the last position is %s", r.at)
		}
	}
	r.at = `["2020-05-01T00:00:00.000Z","1",2.0,"é",0,"i","d"]`
	if _, err := r.read(t.Context(), ""); !errors.Is(err, reel.ErrChanged) {
		t.Errorf("a position of another type gave %v", err)
	}
}

func TestUnfitSources(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID+`,"note":{"type":"text"},"raw":{"type":"long","doc_values":false},"half":{"type":"half_float"},"at":{"type":"date"}`, "")
	x.Add(`{"id":1,"note":"a","raw":1,"half":1}`)
	for cursor, words := range map[string]string{"note": "note.keyword", "raw": "doc_values", "half": "half_float", "idd": `no field "idd"`} {
		open(t, x.URL, by(x.Name, cursor)).refuses("cursor: ", words)
	}
	open(t, x.URL, by(x.Name+"-absent", "id")).refuses("there is no index")
	o := by(x.Name, "at")
	o.Start = []string{"2020-05-01T00:00:00.0001Z"}
	open(t, x.URL, o).refuses("start: ", "milliseconds")
	o.Start, o.Filter = nil, `{"trem":{"id":1}}`
	open(t, x.URL, o).refuses("trem")

	o = by(x.Name, "id")
	o.Time = "note"
	_, err := open(t, x.URL, o).read(t.Context(), "")
	expectError(t, err, true, "of index "+x.Name, "cannot read the time")

	x.Do("PUT", "/_settings", `{"refresh_interval":"30s"}`)
	for lag, want := range map[time.Duration]int{29 * time.Second: 1, time.Minute: 0} {
		if *o.Lag = lag; strings.Count(fmt.Sprint(open(t, x.URL, o).describe().Warnings), "refresh interval (30s)") != want {
			t.Errorf("a lag of %v did not get %d warnings", lag, want)
		}
	}
}

// It is not parallel, so that no other test holds up the server's refresh.
func TestBoundsWakeAnIdleShard(t *testing.T) {
	x := searchenv.New(t, longID, `"refresh_interval":null,"search.idle.after":"0s"`)
	x.Do("POST", "/_doc", `{"id":1}`)
	r := open(t, x.URL, by(x.Name, "id"))
	r.expect(r.drain(), 1)
}

func TestMissingShardIsNotTheEnd(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	x.Add(`{"id":1}`)
	r := open(t, x.URL, by(x.Name+"*", "id"))
	bounds, err := r.Bounds(t.Context())
	must(t, err)
	x.Do("PUT", "-lost?wait_for_active_shards=0", `{"settings":{"routing.allocation.require._name":"no node"}}`)
	_, err = r.read(t.Context(), bounds[0].Until)
	expectError(t, err, false)
	_, err = r.Bounds(t.Context())
	expectError(t, err, false)
	x.Do("DELETE", "-lost", "")
	r.follows(1)
}

func TestSourceDisabled(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	x.Do("PUT", "-bare", `{"mappings":{"_source":{"enabled":false}}}`)
	defer x.Do("DELETE", "-bare", "")
	x.Do("POST", "-bare/_doc?refresh=true", `{"id":1}`)
	_, err := open(t, x.URL, by(x.Name+"*", "id")).read(t.Context(), "")
	expectError(t, err, true, "_source")
}

func TestBrokenNetwork(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	x.Add(documents(1, 30, `,"note":"`+strings.Repeat("x", 1000)+`"`)...)
	proxy := testenv.Proxy(t, x.URL)
	r := open(t, proxy.URL, by(x.Name, "id"))
	r.step.Records = 100
	bounds, err := r.Bounds(t.Context())
	must(t, err)

	proxy.CutAfter(5000)
	_, err = r.read(t.Context(), bounds[0].Until)
	expectError(t, err, false)
	proxy.Silence()
	r.index.client.patience = 100 * time.Millisecond
	_, err = r.read(context.WithoutCancel(t.Context()), bounds[0].Until)
	expectError(t, err, false, "has sent nothing")
	proxy.Restore()
	r.index.client.patience = longestSilence
	r.expect(r.drain(), span(1, 30)...)
}

func TestLeastPrivileges(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	if !isElasticsearch(x.URL) {
		t.Skip("of the test servers, only Elasticsearch has users")
	}
	x.Add(`{"id":1}`)
	as := func(user string) *reader {
		return open(t, strings.Replace(x.URL, "//reel:", "//"+user+":", 1), by(x.Name, "id"))
	}
	for user, warned := range map[string]bool{"both": false, "read": true} {
		r := as(user)
		if r.expect(r.drain(), 1); strings.Contains(fmt.Sprint(r.describe().Warnings), "grant view_index_metadata") != warned {
			t.Errorf("the user %s gets the warnings %q", user, r.describe().Warnings)
		}
	}
	as("view").refuses("403", "grant the privileges read")
	as("unknown").refuses("401", "password")
}

func isElasticsearch(url string) bool { return strings.HasPrefix(url, "elasticsearch://") }

func TestAnIndexThatIsMadeAgainIsNoticed(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, longID, "")
	x.Add(documents(1, 40, "")...)
	first := open(t, x.URL, by(x.Name, "id"))
	first.step.Records = 100
	first.drain()
	resume := func() error {
		r := open(t, x.URL, by(x.Name, "id"))
		r.at, r.witness = first.at, first.witness
		_, err := r.read(t.Context(), "")
		return err
	}
	must(t, resume())
	x.Do("DELETE", "", "")
	x.Do("PUT", "", `{"mappings":{"properties":{`+longID+`}}}`)
	must(t, resume())
	x.Add(`{"id":41}`)
	must(t, resume()) // the counter has gone on, so this was a purge
	x.Add(`{"id":20}`)
	if err := resume(); !errors.Is(err, reel.ErrChanged) || !errors.Is(err, reel.ErrRecordsGone) {
		t.Errorf("got %v", err)
	}
}

// An update gives a document a new _seq_no, which moves it among its ties.
func TestUpdatesAmongTiesAreNoReplacement(t *testing.T) {
	t.Parallel()
	x := searchenv.New(t, `"n":{"type":"long"}`, "")
	put := func() {
		var lines string
		for id := range 24 {
			lines += fmt.Sprintf("{\"index\":{\"_id\":\"d%d\"}}\n{\"id\":%[1]d,\"n\":%d}\n", id, id/6)
		}
		x.Do("POST", "/_bulk?refresh=true", lines)
	}
	put()
	first := open(t, x.URL, by(x.Name, "n"))
	first.step.Records = 100
	first.drain()
	put()
	o := by(x.Name, "n")
	*o.Lag = time.Nanosecond
	r := open(t, x.URL, o)
	r.at, r.witness = first.at, first.witness
	r.expect(r.drain(), span(18, 23)...)
}
