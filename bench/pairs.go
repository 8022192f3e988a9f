//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// benchPairs runs each of reel's ways with this binary and with another, one right
// after the other. The machine drifts less within a pair than between two reports.
func benchPairs(ctx context.Context, w *workload, o options) error {
	chosen, err := chosenPlans(o)
	if err != nil {
		return err
	}
	if o.against == "" {
		return errors.New("name the other reel binary with -against")
	}
	other, err := filepath.Abs(o.against)
	if err != nil {
		return err
	}
	own := w.binary
	var lines []string
	defer func() {
		printTable("Job\tWay\tPairs\tOther's wall s\tWall s\tWall ratio\tRange\tCPU ratio\tOther's MiB\tMiB", lines)
		fmt.Println("A ratio is the median, over the pairs, of this binary's time over the other's.")
	}()
	for _, p := range chosen {
		d, err := w.dataset(ctx, p.shape)
		if err != nil {
			return err
		}
		// Each binary gets ways of its own, since one may not open the other's ledger.
		ways, err := w.waysOf(ctx, own, p, d)
		if err != nil {
			return err
		}
		others, err := w.waysOf(ctx, other, p, d)
		if err != nil {
			return err
		}
		for i, ours := range ways {
			theirs := others[i].named("the other " + ours.name)
			pair := [2]*way{theirs, ours}
			for run := range o.runs { // each goes first in turn
				for _, way := range []*way{pair[run%2], pair[1-run%2]} {
					if err := w.addSample(ctx, p.title, way); err != nil {
						return fmt.Errorf("%s, %s: %w", p.name, ours.name, err)
					}
				}
			}
			walls := ours.ratiosTo(theirs, wall)
			lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%.2f\t%.2f\t%.2f\t%.2f–%.2f\t%.2f\t%.0f\t%.0f", p.title, ours.name, o.runs,
				theirs.median(wall), ours.median(wall), median(walls), slices.Min(walls), slices.Max(walls),
				median(ours.ratiosTo(theirs, cpu)), theirs.peak(), ours.peak()))
		}
	}
	return nil
}

// waysOf returns the ways in which a binary does a job, without the floor.
func (w *workload) waysOf(ctx context.Context, binary string, p plan, d *dataset) ([]*way, error) {
	w.binary = binary
	ways, err := p.ways(ctx, d)
	ways = slices.DeleteFunc(ways, func(way *way) bool { return !strings.HasPrefix(way.name, "reel") })
	for _, way := range ways {
		prepare := way.prepare
		way.prepare = func(ctx context.Context) (trial, error) {
			w.binary = binary
			return prepare(ctx)
		}
	}
	return ways, err
}

func (w *way) ratiosTo(other *way, figure func(sample) float64) []float64 {
	ratios := w.all(figure)
	for i, s := range other.samples {
		ratios[i] /= figure(s)
	}
	return ratios
}
