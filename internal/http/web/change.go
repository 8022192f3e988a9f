package web

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/reel/reel/internal/pulse"
)

// A Change is a way to mend the steps from First to Last: a redo of them, or a
// rewind to just before them.
type Change struct {
	First, Last  int64
	Rewind, Undo bool
	// Consent accepts what the same change was refused for: see [Plan].
	Consent bool
}

// A Plan is what a change would do.
type Plan struct {
	// Summary and Details are the plan as the command prints it.
	Summary string `json:"summary"`
	Details string `json:"details"`
	// Command does the same from a shell.
	Command string `json:"command"`
	// Refusal, if set, says what harm the plan would do, and Consent is the flag that
	// accepts it. Such a plan has no Apply.
	Refusal string `json:"refusal,omitempty"`
	Consent string `json:"consent,omitempty"`
	// Apply carries out this plan, or fails if it no longer holds. It may tell its
	// progress, in steps. An outcome beside an error says how far it came.
	Apply func(ctx context.Context, progress func(done, total int64)) (outcome string, err error) `json:"-"`
}

// An offer is a plan that a page has shown. Its button works once, and not for long.
type offer struct {
	Plan
	ID      string `json:"id,omitempty"`
	expires time.Time
}

const (
	offerLasts = 10 * time.Minute
	mostOffers = 32
)

// A job is a plan that is being applied, or the last that was. It goes on when its page is closed.
type job struct {
	ID      string    `json:"id"`
	Summary string    `json:"summary"`
	Began   time.Time `json:"began"`
	Done    int64     `json:"done"`
	Total   int64     `json:"total"`
	Ended   bool      `json:"ended"`
	Outcome string    `json:"outcome"`
	Error   string    `json:"error"`
	// WaitingFor is read off the pulse.
	WaitingFor string `json:"waiting_for"`
	pulse      *pulse.Pulse
}

// A changeDesk holds one pipeline's offers, and lets one of them at a time become a job.
type changeDesk struct {
	mu     sync.Mutex
	offers []offer
	job    *job
}

func (p *Page) plan(r *http.Request, s *shown) (any, error) {
	action := r.FormValue("action")
	change := Change{Rewind: action != "redo", Undo: action == "undo", Consent: r.FormValue("consent") == "true"}
	if !slices.Contains([]string{"redo", "rewind", "undo"}, action) {
		return nil, badRequest("action must be redo, rewind or undo")
	}
	if err := readNumbers(r, map[string]*int64{"first": &change.First, "last": &change.Last}); err != nil {
		return nil, err
	}
	plan, err := s.Plan(r.Context(), change)
	if err != nil || !p.AllowChanges || plan.Apply == nil {
		return offer{Plan: plan}, err
	}
	return s.changes.offer(plan), nil
}

func (p *Page) apply(r *http.Request, s *shown) (any, error) {
	if !p.AllowChanges {
		return nil, statusError{http.StatusForbidden, errors.New("this page only looks: start reel with --allow-changes, or run the command")}
	}
	taken, err := s.changes.take(r.FormValue("id"))
	if err != nil {
		return nil, err
	}
	begun := s.changes.lastJob()
	p.inBackground(func(ctx context.Context) {
		outcome, err := taken.Apply(pulse.With(ctx, begun.pulse), func(done, total int64) {
			s.changes.note(func(j *job) { j.Done, j.Total = done, total })
		})
		s.changes.note(func(j *job) {
			if j.Ended, j.Outcome = true, outcome; err != nil {
				j.Error = p.Explain(err)
			}
		})
	})
	return begun, nil
}

func (d *changeDesk) offer(plan Plan) offer {
	d.mu.Lock()
	defer d.mu.Unlock()
	made := offer{plan, rand.Text(), time.Now().Add(offerLasts)}
	d.offers = append(d.offers[max(0, len(d.offers)+1-mostOffers):], made)
	return made
}

// take turns an offer into the job.
func (d *changeDesk) take(id string) (offer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	i := slices.IndexFunc(d.offers, func(o offer) bool { return o.ID == id && time.Now().Before(o.expires) })
	switch {
	case i < 0:
		return offer{}, errors.New("this plan has been used or is too old: make a new one")
	case d.job != nil && !d.job.Ended:
		return offer{}, errors.New("another change is under way: wait for it, and make a new plan")
	}
	taken := d.offers[i]
	d.offers, d.job = slices.Delete(d.offers, i, i+1), &job{ID: id, Summary: taken.Summary, Began: time.Now(), pulse: new(pulse.Pulse)}
	return taken, nil
}

func (d *changeDesk) note(change func(*job)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(d.job)
}

func (d *changeDesk) lastJob() *job {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.job == nil {
		return nil
	}
	now := *d.job
	now.WaitingFor = now.pulse.Take().Wait.Reason
	return &now
}
