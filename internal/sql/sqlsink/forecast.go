package sqlsink

import (
	"context"
	"database/sql"
	"maps"
	"slices"
)

// A Forecast gathers what the trials of a SQL sink find that a write would do to its
// tables. Records tell more than a description, which may not have been given their schemas.
type Forecast struct {
	// described has what each description has said of a table, and tried what its last trial has.
	described map[string][][]string
	tried     map[string][]string
	warnings  []string
}

type forecastKey struct{}

// WithForecast returns a context under which a sink's descriptions and trials fill a forecast.
func WithForecast(ctx context.Context) (context.Context, *Forecast) {
	f := &Forecast{described: map[string][][]string{}, tried: map[string][]string{}}
	return context.WithValue(ctx, forecastKey{}, f), f
}

// forecastIn returns nil if nobody has asked for one.
func forecastIn(ctx context.Context) *Forecast {
	f, _ := ctx.Value(forecastKey{}).(*Forecast)
	return f
}

func (f *Forecast) noteDescribed(t *Target, ddl []string) {
	if f != nil && len(ddl) > 0 {
		f.described[t.Quoted] = append(f.described[t.Quoted], ddl)
	}
}

// forecast notes a trial's plan. It leaves out a new table with inferred columns, as a step has more records to go by.
func (w *tableWriter) forecast(ctx context.Context, conn *sql.Conn, p *plan) error {
	f := forecastIn(ctx)
	inferred := func(c *planned) bool { return c.note.Source == "" && c.declaration == nil }
	if f == nil || !p.born || !p.t.exists && slices.ContainsFunc(p.columns, inferred) {
		return nil
	}
	ddl, err := w.statements(ctx, conn, p, false)
	if err != nil {
		return err
	}
	if len(ddl) > 0 {
		f.tried[p.t.Quoted] = ddl
	}
	warnings, err := w.undeclared(ctx, conn)
	f.warnings = append(f.warnings, warnings...)
	return err
}

// Amend returns a description's statements and warnings with those of the trials. A table's
// statements take the place of those that were described for it.
func (f *Forecast) Amend(setup, warnings []string) (allSetup, allWarnings []string) {
	setup, warnings = slices.Clone(setup), slices.Clone(warnings)
	for _, table := range slices.Sorted(maps.Keys(f.tried)) {
		start, end := findAny(setup, f.described[table])
		setup = slices.Replace(setup, start, end, f.tried[table]...)
	}
	for _, text := range f.warnings {
		if !slices.Contains(warnings, text) {
			warnings = append(warnings, text)
		}
	}
	return setup, warnings
}

// findAny returns where one of the runs stands among the statements, or else their end.
func findAny(statements []string, runs [][]string) (start, end int) {
	for _, run := range runs {
		for i := 0; i+len(run) <= len(statements); i++ {
			if slices.Equal(statements[i:i+len(run)], run) {
				return i, i + len(run)
			}
		}
	}
	return len(statements), len(statements)
}
