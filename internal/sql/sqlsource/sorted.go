package sqlsource

import (
	"context"
	"slices"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/repeat"
	"github.com/reel/reel/internal/schema"
)

// Sorted is a table's or a query's rows, to be read once in the order of a column.
type Sorted struct {
	// Columns are the names of the rows' fields.
	Columns []string
	// Nulls is how many rows had a NULL in the column when [Sort] looked.
	Nulls int64
	once  wholeResult
}

// Sort looks at a source that has Repeat set. Ties in the column are broken by the
// primary key or, without one, by all columns, so that each reading gives the same
// sequence. Unlike a cursor, it leaves out no row for being NULL or in the future.
func Sort(ctx context.Context, src reel.Source, column string) (*Sorted, error) {
	p, ok := src.(*repeater)
	if !ok {
		return nil, errNotSQL
	}
	s := p.source
	r, err := s.lookUp(ctx)
	if err != nil {
		return nil, err
	}
	sorted := &Sorted{}
	for _, c := range r.columns {
		sorted.Columns = append(sorted.Columns, c.Name)
	}
	ties := r.table.PrimaryKey
	if len(ties) == 0 {
		ties = sorted.Columns
	}
	by, err := r.find("time", slices.Concat([]string{column}, ties))
	if err != nil {
		return nil, err
	}
	if lead := r.table.Columns[by[0]]; r.fields[by[0]].Order == "" {
		return nil, reel.Permanentf("time: column %q is of type %s, which has no order: choose another", lead.Name, lead.Declared)
	}
	if sorted.Nulls, err = r.countNulls(ctx, by[:1]); err != nil {
		return nil, s.explain(ctx, r, err)
	}
	order := []string{r.fields[by[0]].Order}
	for _, i := range by[1:] {
		// Text and JSON stand for many that cannot be compared, such as point and
		// xml. CONCAT is the one way to their text that all servers know.
		if c := r.columns[i]; schema.IsText(c.Type) || schema.IsJSON(c.Type) {
			order = append(order, "CONCAT(t."+s.dialect.Quote(c.Name)+")")
		} else if r.fields[i].Order != "" {
			order = append(order, r.fields[i].Order)
		}
	}
	o := s.options
	o.Table, o.Query = "", "SELECT * FROM "+r.relation+" ORDER BY "+strings.Join(order, ", ")
	if src, err = New(s.dialect, s.db, o); err != nil {
		return nil, err
	}
	sorted.once = wholeResult{src.(*repeater).source}
	return sorted, nil
}

// Each gives visit the rows as they stood at one moment, numbered from 1. A row
// lasts until visit returns. An error from visit comes back as it is.
func (s *Sorted) Each(ctx context.Context, visit func(row []byte, number, total int64) error) error {
	return repeat.Once(ctx, s.once, visit)
}
