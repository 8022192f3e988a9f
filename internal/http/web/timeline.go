package web

import (
	"net/http"
	"time"

	"github.com/reel/reel"
)

const (
	mostBuckets = 2000
	// sliceTime is how long the page waits for more of a long history, before it draws what there is.
	sliceTime = 100 * time.Millisecond
)

// A slice is the newest part of a time line: all the buckets from Reached on.
type slice struct {
	Buckets []reel.Bucket `json:"buckets"`
	Reached int64         `json:"reached"`
}

// timeline takes its times in milliseconds.
func timeline(r *http.Request, p *shown) (any, error) {
	var since, until, width int64
	if err := readNumbers(r, map[string]*int64{"since": &since, "until": &until, "width": &width}); err != nil {
		return nil, err
	}
	if width == 0 || (until-since)/width > mostBuckets {
		return nil, badRequest("a time line has at most %d buckets", mostBuckets)
	}
	ledger, err := p.Ledger(r.Context())
	if err != nil {
		return nil, err
	}
	part, began := slice{[]reel.Bucket{}, since}, time.Now()
	for bucket, err := range ledger.Timeline(r.Context(), p.Name(), time.UnixMilli(since), time.UnixMilli(until), time.Duration(width)*time.Millisecond) {
		if err != nil {
			return nil, err
		}
		if part.Buckets = append(part.Buckets, bucket); time.Since(began) > sliceTime {
			part.Reached = bucket.Start.UnixMilli()
			break
		}
	}
	return part, nil
}

// behindSince answers with the time from which the first step at or after a time
// had been behind, or with nil if there is none. An outage has no steps of its own.
func behindSince(r *http.Request, p *shown) (any, error) {
	var at int64
	if err := readNumbers(r, map[string]*int64{"at": &at}); err != nil {
		return nil, err
	}
	ledger, err := p.Ledger(r.Context())
	if err != nil {
		return nil, err
	}
	for step, err := range ledger.Steps(r.Context(), p.Name(), reel.StepFilter{Since: time.UnixMilli(at)}) {
		if err != nil {
			return nil, err
		}
		if step.Kind != reel.KindData || step.State != reel.StateDone {
			continue
		}
		for own, err := range ledger.Timeline(r.Context(), p.Name(), step.Time, step.Time.Add(time.Millisecond), time.Millisecond) {
			return step.Time.UnixMilli() - int64(own.BehindSeconds*1000), err
		}
	}
	return nil, nil
}
