package web

import (
	"context"
	"sync"
	"time"
)

// A Lag is how far a pipeline trails its source, as `reel status` has it.
type Lag struct {
	// Records is nil if it is unknown. Problem says why if the source did not answer.
	Records       *int64  `json:"lag"`
	Problem       string  `json:"lag_problem,omitempty"`
	BehindSeconds float64 `json:"behind_seconds"`
}

// A lagCache spares a source, however many pages are open: it rests for at least
// leastRest, and for ten times as long as the source took to answer.
type lagCache struct {
	mu         sync.Mutex
	known      Lag
	asking     bool
	restsUntil time.Time
}

const leastRest = 5 * time.Second

// get returns the last answer at once, and asks again if that is due.
func (c *lagCache) get(page *Page, p Pipeline) Lag {
	c.mu.Lock()
	defer c.mu.Unlock()
	if began := time.Now(); !c.asking && began.After(c.restsUntil) {
		c.asking = true
		page.inBackground(func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, longestAnswer)
			defer cancel()
			lag := p.Lag(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.known, c.asking, c.restsUntil = lag, false, time.Now().Add(max(leastRest, 10*time.Since(began)))
		})
	}
	return c.known
}
