package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cli/console"
)

// A stepSpan is the steps from first to last, as --step takes them.
type stepSpan struct{ first, last int64 }

func (s stepSpan) String() string {
	if s.first == s.last {
		return strconv.FormatInt(s.first, 10)
	}
	return fmt.Sprintf("%d..%d", s.first, s.last)
}

func declareSteps(flags *pflag.FlagSet) {
	flags.String("step", "", "step `N`, or the steps N..M")
}

// chosenSteps reads --step. It refuses step 0, which to a filter means no bound.
func chosenSteps(flags *pflag.FlagSet) (reel.StepFilter, error) {
	from, to, isSpan := strings.Cut(flags.Lookup("step").Value.String(), "..")
	if !isSpan {
		to = from
	}
	first, badFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 63)
	last, badLast := strconv.ParseUint(strings.TrimSpace(to), 10, 63)
	switch {
	case errors.Join(badFirst, badLast) != nil:
		return reel.StepFilter{}, console.Usagef("--step: give a step such as 41, or steps such as 41..57, as `reel steps` lists them")
	case last < first:
		return reel.StepFilter{}, console.Usagef("--step: give the earlier step first, as in %d..%d", last, first)
	case first == 0:
		return reel.StepFilter{}, console.Usagef("--step: step 0 is the start and has no records: choose steps from 1 on")
	}
	return reel.StepFilter{First: int64(first), Last: int64(last)}, nil
}

func declarePeriod(flags *pflag.FlagSet) {
	flags.String("since", "", "the steps committed at or after `TIME`: "+console.TimeForms)
	flags.String("until", "", "the steps committed at or before `TIME`")
	console.DeclareZone(flags)
}

// chosenPeriod reads --since and --until.
func chosenPeriod(flags *pflag.FlagSet) (f reel.StepFilter, err error) {
	f.Since, f.Until, err = console.ReadPeriod(flags, "since", "until")
	return f, err
}

func showPeriod(f reel.StepFilter) string {
	words := []string{"committed"}
	if !f.Since.IsZero() {
		words = append(words, "since", console.ShowInstant(f.Since))
	}
	if !f.Until.IsZero() {
		words = append(words, "until", console.ShowInstant(f.Until))
	}
	return strings.Join(words, " ")
}
