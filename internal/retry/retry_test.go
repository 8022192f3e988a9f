package retry

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesDoubleUpToTheCapUntilTheContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		began, at := time.Now(), []int(nil)
		for range (Backoff{First: time.Second, Max: 5 * time.Second}).Tries(ctx) {
			at = append(at, int(time.Since(began).Seconds()))
		}
		if want := []int{0, 1, 3, 7, 12}; !slices.Equal(at, want) {
			t.Errorf("tried at seconds %v, want %v", at, want)
		}
	})
}

func TestJitterStaysWithinItsFraction(t *testing.T) {
	b, seen := Backoff{First: time.Second, Max: 4 * time.Second, Jitter: 0.25}, map[time.Duration]bool{}
	for try := 3; try < 200; try++ {
		d := b.After(try)
		if seen[d] = true; d < 3*time.Second || d > 5*time.Second {
			t.Fatalf("pause %d is %v", try, d)
		}
	}
	if len(seen) == 1 {
		t.Error("all pauses are the same")
	}
}

// Each case fails once a second with errors of the given classes, and then succeeds.
func TestOutage(t *testing.T) {
	for name, c := range map[string]struct {
		classes []Class
		tries   int
		want    error
	}{
		"passing errors outlast the patience": {[]Class{Passing, Passing, Passing, Passing}, 5, nil},
		"a final error ends it":               {[]Class{Passing, Final}, 2, errFailed},
		"unknown errors are given up":         {[]Class{Unknown, Unknown, Unknown, Unknown}, 3, ErrGaveUp},
		"a passing error ends their run":      {[]Class{Unknown, Passing, Unknown, Unknown}, 5, nil},
		"a secondary error does not":          {[]Class{Unknown, Secondary, Unknown, Unknown}, 3, ErrGaveUp},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var log bytes.Buffer
				tries, reported := 0, 0
				o := Outage{
					Backoff: Every(time.Second), Patience: 2 * time.Second, Log: slog.New(slog.NewTextHandler(&log, nil)),
					Classify: func(error) Class { return c.classes[tries-1] },
					Report:   func(error, time.Time) func() { reported++; return func() { reported-- } },
				}
				err := o.Retry(t.Context(), func() error {
					if tries++; tries > len(c.classes) {
						return nil
					}
					return errFailed
				})
				if !errors.Is(err, c.want) || tries != c.tries {
					t.Errorf("got %v after %d tries, want %v after %d", err, tries, c.want, c.tries)
				}
				recovered := strings.Contains(log.String(), "recovered")
				if strings.Count(log.String(), "trying again") != 1 || recovered != (err == nil) || recovered != (reported == 0) {
					t.Errorf("%d reports stand, and the log has:\n%s", reported, &log)
				}
			})
		})
	}
}

var errFailed = errors.New("failed")
