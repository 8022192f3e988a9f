package keyset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reel/reel"
)

func span(first, last int64) (ids []int64) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

// fields gives records two traits, and a field that most of them share.
func fields(name, total string) func(int64) string {
	return func(id int64) string {
		return fmt.Sprintf(`,"paid":true,"name":"%s%d","total":"%s%[2]d"`, name, id, total)
	}
}

// catchUp reads to the present end, and moves r there.
func catchUp(t *testing.T, source reel.Source, r *reel.Range) error {
	bounds, err := source.Bounds(t.Context())
	if r.Until = bounds[0].Until; err != nil || r.Until == "" {
		return err
	}
	for {
		var b reel.Batch
		b.Reset(reel.Limits{Records: 30})
		got, err := source.Read(t.Context(), []reel.Range{*r}, &b)
		if err != nil || len(got) == 0 {
			return err
		}
		r.From, r.Witness = got[0].Until, got[0].Witness
	}
}

func isReplacement(err error) bool {
	return errors.Is(err, reel.ErrChanged) && errors.Is(err, reel.ErrRecordsGone) && strings.Contains(err.Error(), "reel reset")
}

func TestWitness(t *testing.T) {
	from := func(first int64, later func(int64) string) func(int64) string {
		return func(id int64) string {
			return map[bool]func(int64) string{false: fields("a", "a"), true: later}[id >= first](id)
		}
	}
	for name, c := range map[string]struct {
		ids      []int64
		more     func(int64) string
		replaced bool
	}{
		"grown":                       {span(1, 120), fields("a", "a"), false},
		"purged in part":              {span(97, 120), fields("a", "a"), false},
		"purged whole":                {nil, nil, false},
		"purged whole and grown":      {span(101, 120), fields("b", "b"), false},
		"purged but for stragglers":   {[]int64{3, 40}, fields("a", "a"), false},
		"without its last":            {span(1, 99), fields("a", "a"), false},
		"updated in one field":        {span(1, 100), fields("a", "b"), false},
		"updated in its last two":     {span(1, 100), from(99, fields("b", "b")), false},
		"with its fields dropped":     {span(1, 100), nil, false},
		"emptied, and has one":        {span(1, 1), fields("b", "b"), true},
		"emptied, and has fewer":      {span(1, 60), fields("b", "b"), true},
		"emptied, and has as many":    {span(1, 100), fields("b", "b"), true},
		"emptied, and has more":       {span(1, 120), fields("b", "b"), true},
		"emptied, and has other keys": {span(-20, -1), fields("a", "a"), true},
		"cut back, and grown again":   {span(1, 120), from(60, fields("b", "b")), true},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &shelf{name: "p", ids: span(1, 100), more: fields("a", "a")}
			open := func() reel.Source { return NewSource(shelves{store}, Options{Lag: new(time.Second)}) }
			r := reel.Range{Partition: "p"}
			if err := catchUp(t, open(), &r); err != nil {
				t.Fatal(err)
			}
			store.ids, store.more = c.ids, c.more
			_, measured := open().(reel.Measurer).Measure(t.Context(), []reel.Range{{Partition: "p", From: r.From, Until: r.From, Witness: r.Witness}})
			for _, err := range []error{measured, catchUp(t, open(), &r)} {
				if isReplacement(err) != c.replaced || !c.replaced && err != nil {
					t.Errorf("a store that is %s gave %v", name, err)
				}
			}
		})
	}
}

// Records that are only ids cannot become others, so it takes seeing them gone.
func TestPlacesThatAreGivenOutAgainStopAFollower(t *testing.T) {
	for _, left := range []int64{0, 60, 99} {
		synctest.Test(t, func(t *testing.T) {
			store := &shelf{name: "p", ids: span(1, 100)}
			source, r := NewSource(shelves{store}, Options{Lag: new(time.Second)}), reel.Range{Partition: "p"}
			poll := func() error {
				_, err := source.Read(t.Context(), []reel.Range{{Partition: "p", From: r.From, Witness: r.Witness}}, new(reel.Batch))
				return err
			}
			err := catchUp(t, source, &r)
			store.ids = slices.Clone(store.ids[:left])
			if err = errors.Join(err, poll(), poll()); err != nil {
				t.Fatal(err)
			}
			if store.add(left + 1); !isReplacement(poll()) {
				t.Errorf("after a cut to %d, the next record goes unnoticed", left)
			}
		})
	}
}

// Ledgers hold such a witness.
func TestStoredWitness(t *testing.T) {
	const stored = `{"b":11080,"h":{"u":8,"k":"g9zvtxrVvg1t0o6b87YbOISxK64duHoUar9KgvoAVxM=","t":["o9Lvt74NjpsbOCuuehRKglcT"],"a":true},` +
		`"t":{"f":2,"u":10,"k":"bdKOm/O2GziEsSuuHbh6FGq/SoL6AFcTjQdnhaFdJeE=","t":["o9KOmxs4K656FEqCVxNnhSXh"],"a":true}}`
	store, r := &shelf{name: "p", ids: span(1, 10), more: func(id int64) string { return fmt.Sprint(`,"n":`, id) }}, reel.Range{Partition: "p"}
	if err := catchUp(t, NewSource(shelves{store}, Options{}), &r); err != nil || r.Witness != stored {
		t.Errorf("got %s, %v", r.Witness, err)
	}
}

func TestGuaranteeNamesItsConditions(t *testing.T) {
	for words, descending := range map[string]bool{"if the cursor rises": false, "is missed unless": true} {
		info, err := NewSource(shelves{{name: "p"}}, Options{Lag: new(time.Minute), Descending: descending}).Describe(t.Context())
		if err != nil || !strings.Contains(info.Guarantee, words) {
			t.Errorf("got %q, %v", info.Guarantee, err)
		}
	}
}

// A slowStore shows a record only after 30 seconds.
type slowStore struct{ shelves }

func (s slowStore) Open(ctx context.Context) (*Contents, error) {
	c, err := s.shelves.Open(ctx)
	c.Unseen = 30 * time.Second
	return c, err
}

func TestAShortLagFollowsTheStoresOwnDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if _, err := NewSource(slowStore{shelves{{name: "p", ids: span(1, 2)}}}, Options{Lag: new(5 * time.Second)}).Bounds(t.Context()); err != nil || time.Since(began) != 35*time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

// A graveyard cannot be read backwards.
type graveyard struct{ *shelf }

func (graveyard) Back(context.Context, reel.Position, int) (reel.Position, error) {
	return "", errors.New("too many tombstones")
}

func (g graveyard) Open(ctx context.Context) (*Contents, error) {
	c, err := shelves{g.shelf}.Open(ctx)
	c.Partitions[g.name] = g
	return c, err
}

func TestASampleThatCannotBeTakenHoldsNothingUp(t *testing.T) {
	r := reel.Range{Partition: "p"}
	if err := catchUp(t, NewSource(graveyard{&shelf{name: "p", ids: span(1, 40)}}, Options{}), &r); err != nil || r.From != "40" {
		t.Errorf("got to %s, %v", r.From, err)
	}
}

func TestAPositionThatWasNotReadGetsAWitness(t *testing.T) {
	store := &shelf{name: "p", ids: span(1, 100), more: fields("a", "a")}
	witness, err := NewSource(shelves{store}, Options{}).(reel.Witnesser).Witness(t.Context(), "p", "100")
	if err != nil {
		t.Fatal(err)
	}
	store.ids, store.more = span(1, 120), fields("b", "b")
	if err := catchUp(t, NewSource(shelves{store}, Options{}), &reel.Range{Partition: "p", From: "100", Witness: witness}); !isReplacement(err) {
		t.Errorf("got %v", err)
	}
}
