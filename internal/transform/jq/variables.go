package jq

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/reel/reel"
)

// recordVariables each hold the field of that name in record form.
var recordVariables = []string{"$key", "$time", "$headers", "$table", "$op", "$partition", "$offset"}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// CheckName refuses a name that [Options.Vars] cannot have. It repeats no invalid one.
func CheckName(name string) error {
	switch {
	case !variableName.MatchString(name):
		return errors.New("a name must be made of the letters a to z, digits and _, with no digit first: write `name: value`, with no $ or : before the name")
	case slices.Contains(recordVariables, "$"+name):
		return fmt.Errorf("$%s is the record's own %[1]s: choose another name", name)
	case name == "ENV" || name == "__loc__":
		return fmt.Errorf("$%s is jq's own: choose another name", name)
	}
	return nil
}

// freeRecordVariables returns those that the query reads and has not bound itself.
// It fails if the query does not compile.
func freeRecordVariables(query *gojq.Query, vars []string) (free []string, _ error) {
	all := slices.Concat(recordVariables, vars)
	if _, err := gojq.Compile(query, gojq.WithVariables(all)); err != nil {
		if strings.HasPrefix(err.Error(), "variable not defined") { // gojq exports no type for it
			err = fmt.Errorf("%w: set it under vars, or use one of %s", err, strings.Join(all, ", "))
		}
		return nil, err
	}
	for i, name := range recordVariables {
		if _, err := gojq.Compile(query, gojq.WithVariables(slices.Concat(all[:i], all[i+1:]))); err != nil {
			free = append(free, name)
		}
	}
	return free, nil
}

// withRecordVariables has a query that names any take its input from [worker.withRecord].
func withRecordVariables(query *gojq.Query, names []string) *gojq.Query {
	if len(names) == 0 {
		return query
	}
	const input = "$%input" // no program can spell it
	var record gojq.Pattern
	for _, name := range names {
		record.Object = append(record.Object, &gojq.PatternObject{Key: name})
	}
	bound := pipe(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}}, pipe(call(input), query))
	bound.Patterns = []*gojq.Pattern{{Array: []*gojq.Pattern{{Name: input}, &record}}}
	return bound
}

// withRecord returns an input, and beside it the record's form.
func (w *worker) withRecord(input any, r reel.Record) (_ any, err error) {
	if !w.program.wholeRecords {
		r.Value, r.Before = nil, nil
		err = w.form.show(w.running, &r)
	}
	return []any{input, w.form.shown.row}, err
}
