package reel

import (
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestOpsHaveNames(t *testing.T) {
	for op := range OpTruncate + 1 {
		if back, err := ParseOp(op.String()); back != op || err != nil {
			t.Errorf("%d is %q, which is %d, %v", op, op, back, err)
		}
	}
	if _, err := ParseOp("DELETE"); err == nil || !strings.HasSuffix(err.Error(), "read, insert, update, delete, truncate") {
		t.Errorf("got %v", err)
	}
}

func TestEachOpHasItsParts(t *testing.T) {
	// Each word has k for a key, v for a value and b for an old row.
	allowed := map[Op]string{0: "--- k-- -v- kv-", OpRead: "-v- kv-", OpInsert: "-v- kv-", OpUpdate: "-v- kv- -vb kvb",
		OpDelete: "k-- --b k-b", OpTruncate: "---", OpTruncate + 1: ""}
	for op, words := range allowed {
		for parts := range 8 {
			r, word := Record{Op: op}, []byte("---")
			for i, part := range []*[]byte{&r.Key, &r.Value, &r.Before} {
				if parts>>i&1 == 1 {
					*part, word[i] = []byte{}, "kvb"[i]
				}
			}
			if err := r.Validate(); (err == nil) != strings.Contains(words, string(word)) {
				t.Errorf("%q with %s: %v", op, word, err)
			}
		}
	}
}

func TestMessagesNameTableAndOp(t *testing.T) {
	for want, r := range map[string]Record{
		`partition log, offset 7, key "1", table "a\n", op delete`: {Partition: "log", Offset: 7, Key: []byte("1"), Op: OpDelete, Schema: &Schema{Table: "a\n"}},
		`partition item`: {Partition: "item", Offset: NoOffset, Schema: &Schema{Table: "item"}},
	} {
		if got := r.origin(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEqualSchemasAreOnePointer(t *testing.T) {
	schema := func(width int) *Schema {
		return Schema{Table: t.Name(), Columns: Columns{{Name: "a", Type: TypeArray, Element: &Column{Type: TypeText, Width: width}}}}.Shared()
	}
	for range 3 { // the last round's may have been collected
		var got [8]*Schema
		var all sync.WaitGroup
		for i := range got {
			all.Go(func() { got[i] = schema(i % 2) })
		}
		all.Wait()
		for i, s := range got {
			if s != got[i%2] || s.Columns[0].Element.Width != i%2 {
				t.Fatalf("schema %d is %p %+v, beside %v", i, s, s, got)
			}
		}
		runtime.GC()
	}
}

func TestDeriveKeepsTheKeyOnlyWhole(t *testing.T) {
	s := &Schema{Namespace: "shop", Table: "t", Distinct: true, Columns: Columns{{Name: "a", Type: TypeDate, Key: 2}, {Name: "b", Type: TypeUUID, Key: 1}}}
	a, b := &s.Columns[0], &s.Columns[1]
	for want, got := range map[string]*Schema{
		"shop.t: x date key2, b uuid key1, copy date, new, distinct": s.Derive("t", []Field{{"x", a}, {"b", b}, {"copy", a}, {"new", nil}}),
		"shop.u: a date key2, b uuid key1":                           s.Derive("u", []Field{{"a", a}, {"b", b}}),
		"shop.t: a date, b":                                          s.Derive("t", []Field{{"a", a}, {"b", nil}}),
		".u: new":                                                    (*Schema)(nil).Derive("u", []Field{{"new", nil}}),
	} {
		if spell(got) != want {
			t.Errorf("got %s, want %s", spell(got), want)
		}
	}
}
