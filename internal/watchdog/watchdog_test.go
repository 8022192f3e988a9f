package watchdog

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWhenAServerIsGivenUp(t *testing.T) {
	errSilent := errors.New("silent")
	const s = time.Second
	for name, c := range map[string]struct {
		heardAt, aliveFor, want time.Duration
	}{
		"never heard":       {0, 0, 15 * s},
		"heard once":        {12 * s, 0, 30 * s},
		"at work for a bit": {0, 22 * s, 35 * s},
		"at work for ever":  {0, time.Hour, 70 * s},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				w := Watchdog{Every: 5 * s, Checks: 3, Longest: time.Minute, Probe: func(context.Context) bool { return time.Since(began) < c.aliveFor }}
				ctx, stop := w.Watch(t.Context(), func() error { return errSilent })
				defer stop()
				if c.heardAt > 0 {
					time.AfterFunc(c.heardAt, Hearing(ctx))
				}
				<-ctx.Done()
				if got := time.Since(began); got != c.want || !errors.Is(context.Cause(ctx), errSilent) {
					t.Errorf("ended after %v with %v, want %v", got, context.Cause(ctx), c.want)
				}
			})
		})
	}
}

func TestProbeThatIsCutShortBlamesNoServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probing := make(chan struct{})
		w := Watchdog{Every: time.Second, Checks: 1, Probe: func(ctx context.Context) bool {
			close(probing)
			<-ctx.Done()
			return false
		}}
		_, stop := w.Watch(t.Context(), func() error {
			t.Error("the server was given up")
			return nil
		})
		<-probing
		stop()
		synctest.Wait()
	})
}
