package cassandra

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv/cqltest"
)

// serverOrder returns the ids as one plain statement gives them.
func serverOrder(t *testing.T, table cqltest.Table, rest string) (all []int) {
	iter := table.Session.Query(table.Fill("SELECT id FROM {} " + rest)).Iter()
	for id := 0; iter.Scan(&id); {
		all = append(all, id)
	}
	must(t, iter.Close())
	return all
}

// checkRanges holds a reader to an order, for steps of one record and for ranges
// between any two positions, also backwards and once their rows are deleted.
func checkRanges(t *testing.T, r *reader, want []int, remove func(id int)) {
	t.Helper()
	got, positions := r.oneByOne()
	expect(t, "one record at a time", got, want...)
	random, gone := rand.New(rand.NewPCG(1, 2)), map[int]bool{}
	for round := range 80 {
		i, j := random.IntN(len(want)), random.IntN(len(want))
		if round%2 == 0 { // neighbours have most of their key in common
			j = min(len(want)-1, max(0, i+random.IntN(7)-2))
		}
		if id := want[[]int{i, j}[round%8/4]]; remove != nil && round%4 == 3 {
			remove(id)
			gone[id] = true
		}
		rest := slices.DeleteFunc(slices.Clone(want[i+1:max(i, j)+1]), func(id int) bool { return gone[id] })
		expect(t, fmt.Sprintf("after %s until %s", positions[i], positions[j]), r.between(positions[i], positions[j]), rest...)
	}
}

func TestClusteringOrders(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"a ASC, b ASC, c ASC", "a DESC, b DESC, c DESC", "a DESC, b ASC, c ASC", "a ASC, b DESC, c ASC"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			table := cqltest.New(t, "(p int, a int, b decimal, c text, id int, PRIMARY KEY (p, a, b, c)) WITH CLUSTERING ORDER BY ("+order+")")
			// Equal decimals are spelled in three ways, so bytes do not tell ties.
			key := func(id int) []any {
				return []any{id / 100, id % 100 / 9, fmt.Sprint(id%100/3%3, []string{"", ".0", ".00"}[id%100%3]), []string{"", "it's", "é"}[id%100%3]}
			}
			for id := range 300 {
				if id%100 < 27 {
					table.Exec(t, "INSERT INTO {} (p, a, b, c, id) VALUES (?, ?, fromJson(?), ?, ?)", append(key(id), id)...)
				}
			}
			remove := func(id int) {
				table.Exec(t, "DELETE FROM {} WHERE p = ? AND a = ? AND b = fromJson(?) AND c = ?", key(id)...)
			}
			for p, direction := range []string{"ASC", "DESC"} {
				where, o := fmt.Sprint("WHERE p = ", p), CursorOptions{Descending: direction == "DESC"}
				want := serverOrder(t, table, where+" ORDER BY a "+direction)
				o.Start = []string{"1"}
				expect(t, "start", ids(open(t, table, "SELECT * FROM {} "+where, o).untilEnd().poll(0)), want[9:]...)
				o.Start = []string{"1", "1"}
				expect(t, "start inside a tie", ids(open(t, table, "SELECT * FROM {} "+where, o).untilEnd().poll(0)), want[12:]...)
				o.Start, o.After = nil, []string{"1"}
				expect(t, "after", ids(open(t, table, "SELECT * FROM {} "+where, o).untilEnd().poll(0)), want[18:]...)
				o.After = []string{"1", "1"}
				expect(t, "after inside a tie", ids(open(t, table, "SELECT * FROM {} "+where, o).untilEnd().poll(0)), want[15:]...)
				o.After = nil
				checkRanges(t, open(t, table, "SELECT * FROM {} "+where, o), want, remove)
			}
			checkRanges(t, open(t, table, "SELECT * FROM {}", CursorOptions{}), serverOrder(t, table, ""), remove)
		})
	}
}

// collidingKey returns 32 bytes that start with head, end with a zero, and have
// the same Murmur3 token as all others: the second block undoes the first.
func collidingKey(head []byte) []byte {
	const c1, c2, add1, add2 = 0x87c37b91114253d5, 0x4cf5ad432745937f, 0x52dce729, 0x38495ab5
	inverse := func(n uint64) uint64 {
		return new(big.Int).ModInverse(new(big.Int).SetUint64(n), new(big.Int).Lsh(big.NewInt(1), 64)).Uint64()
	}
	le := binary.LittleEndian
	for k2 := uint64(0); ; k2++ {
		h1 := bits.RotateLeft64(bits.RotateLeft64(le.Uint64(head)*c1, 31)*c2, 27)*5 + add1
		h2 := (bits.RotateLeft64(bits.RotateLeft64(k2*c2, 33)*c1, 31)+h1)*5 + add2
		// These two words leave the state at (add1, add2).
		k3 := bits.RotateLeft64((bits.RotateLeft64(-h2, -27)^h1)*inverse(c2), -31) * inverse(c1)
		k4 := bits.RotateLeft64((bits.RotateLeft64(^uint64(add1-1), -31)^h2)*inverse(c1), -33) * inverse(c2)
		if k4>>56 == 0 {
			return le.AppendUint64(le.AppendUint64(le.AppendUint64(slices.Clone(head), k2), k3), k4)
		}
	}
}

func TestWholeTableWithTokenCollisions(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, "(p blob, q blob, n int, s int STATIC, id int, PRIMARY KEY ((p, q), n))")
	id := 0
	add := func(p, q []byte, rows int) {
		table.Exec(t, "INSERT INTO {} (p, q, s) VALUES (?, ?, 1)", p, q)
		for n := range rows {
			id++
			table.Exec(t, "INSERT INTO {} (p, q, n, id) VALUES (?, ?, ?, ?)", p, q, n, id)
		}
	}
	for i, p := range []string{"b", "\xff", "aa", "c", "ab"} {
		head := append(append([]byte{0, byte(len(p))}, p...), 0, 0, byte(32-6-len(p)), 0)
		add([]byte(p), collidingKey(head[:8])[5+len(p):31], i%4)
		add([]byte(p), []byte("apart"), i)
	}
	tokens := map[int64]bool{}
	iter := table.Session.Query(table.Fill("SELECT token(p, q) FROM {}")).Iter()
	for token := int64(0); iter.Scan(&token); {
		tokens[token] = true
	}
	if must(t, iter.Close()); len(tokens) != 6 {
		t.Fatalf("ten partitions have %d tokens, want five of them to share one", len(tokens))
	}
	want := serverOrder(t, table, "")
	if len(want) != id+3 {
		t.Fatalf("the server has %d rows, want three more than %d for partitions with only a static column", len(want), id)
	}
	r := open(t, table, "SELECT * FROM {}", CursorOptions{})
	checkRanges(t, r, want, nil)
	expect(t, "all in one step", r.between("", tableEnd), want...)
	expect(t, "the position after it", []reel.Position{r.at.From}, `{"end":true}`)
}

func TestTableWithoutClusteringColumns(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, "(p blob PRIMARY KEY, id int)")
	for id := range 12 {
		key := []byte{byte(id * 20), 0, 0, 0, 0, 0, 0, 0}
		if id%2 == 1 {
			key = collidingKey(key)
		}
		table.Exec(t, "INSERT INTO {} (p, id) VALUES (?, ?)", key, id)
	}
	checkRanges(t, open(t, table, "SELECT id FROM {}", CursorOptions{}), serverOrder(t, table, ""), nil)

	r := open(t, table, "SELECT id FROM {} WHERE p = 0x2800000000000000", CursorOptions{})
	got, positions := r.oneByOne()
	expect(t, "one partition", got, 2)
	expect(t, "its position", positions, "[]")
}

// The spelling of positions is stored in ledgers, and must never change.
func TestPositions(t *testing.T) {
	t.Parallel()
	table := cqltest.New(t, `(p text, a timestamp, b timeuuid, c bigint, d varint, e decimal, f date, g time, h blob, i boolean, j double,
		k inet, l frozen<tuple<int, text>>, m frozen<list<int>>, id int, PRIMARY KEY (p, a, b, c, d, e, f, g, h, i, j, k, l, m))
		WITH CLUSTERING ORDER BY (a ASC, b ASC, c ASC, d ASC, e ASC, f ASC, g ASC, h ASC, i ASC, j ASC, k ASC, l DESC, m ASC)`)
	for id, at := range []string{"blobAsTimestamp(0x)", "'2021-01-01 09:30:00.120+0000'", "'2021-01-01 09:30:00.120+0000'"} {
		table.Exec(t, `INSERT INTO {} (p, a, b, c, d, e, f, g, h, i, j, k, l, m, id) VALUES ('it''s', `+at+`, 50554d6e-29bb-11e5-b345-feff819cdc9f,
			9007199254740993, -18446744073709551616, 19.90, '1969-12-31', '09:30:00.000000001', 0xcafe, true, 0.1, '::1', (7, 'x'), ?, ?)`, []int{id}, id)
	}
	const middle = `"50554d6e-29bb-11e5-b345-feff819cdc9f",9007199254740993,-18446744073709551616,19.90,"1969-12-31","09:30:00.000000001",` +
		`"0xcafe",true,0.1,"::1","0x00000004000000070000000178","0x00000001000000040000000`
	for query, head := range map[string]reel.Position{"SELECT id FROM {} WHERE p = 'it''s'": "[", "SELECT id FROM {}": `["it's",`} {
		want := []reel.Position{head + `"0x",` + middle + `0"]`, head + `"2021-01-01T09:30:00.12Z",` + middle + `1"]`, head + `"2021-01-01T09:30:00.12Z",` + middle + `2"]`}
		r := open(t, table, query, CursorOptions{})
		_, positions := r.oneByOne()
		expect(t, "positions", positions, want...)
		expect(t, "after the first", r.between(want[0], want[2]), 1, 2)
		expect(t, "after the second", r.between(want[1], want[2]), 2)
		r.at.From = `["tomorrow",1,2]`
		_, err := r.step(0)
		expectRefusal(t, err, "does not fit the key")
	}
	r := open(t, table, "SELECT id FROM {} WHERE p = $$it's$$", CursorOptions{Start: []string{"2021-01-01 09:30:00.12"}})
	expect(t, "the start", []string{r.at.Partition, string(r.at.From)}, table.Name+"/it's", `{"before":"2021-01-01T09:30:00.12Z"}`)
	expect(t, "from the start", ids(r.untilEnd().poll(0)), 1, 2)
}
