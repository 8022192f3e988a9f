package reeltest

import (
	"context"
	"time"

	"github.com/reel/reel"
)

var followChecks = []check[sourceTrial]{
	{"Follow", followFromEmpty},
	{"FollowBesideBounds", followBesideOtherCalls},
	{"Cancel", cancelRead},
}

func (r reader) needFollowing() {
	if r.info.Unfollowable != nil {
		r.Skipf("the source cannot be followed: %v", r.info.Unfollowable)
	}
}

func followFromEmpty(t sourceTrial) {
	r := t.open()
	r.needFollowing()
	want := r.fromStart()
	for _, ids := range [][]int64{span(1, 7), span(8, 8), span(9, 12)} {
		idle := r.read(want, upTo(3))
		t.expect("following with nothing new", []page{idle}, nil)
		t.Append(ids...)
		var pages []page
		pages, want = r.follow(idle.rest, len(ids))
		t.expect("following", pages, ids)
	}
	if r.info.Rereads {
		pages, _ := r.follow(r.fromStart(), 12)
		t.expect("following from the start again", pages, span(1, 12))
	}
}

func followBesideOtherCalls(t sourceTrial) {
	r := t.open()
	r.needFollowing()
	t.Append(span(1, 20)...)
	done := make(chan struct{})
	defer func() { <-done }()
	go func() {
		defer close(done)
		for range 3 {
			if _, err := r.source.Describe(t.ctx); err != nil {
				t.Errorf("Describe beside Read: %v", err)
			}
			if _, err := r.source.Bounds(t.ctx); err != nil {
				t.Errorf("Bounds beside Read: %v", err)
			}
		}
	}()
	pages, _ := r.follow(r.fromStart(), 20)
	t.expect("following beside other calls", pages, span(1, 20))
}

func cancelRead(t sourceTrial) {
	r := t.open()
	r.needFollowing()
	waiting, cancel := context.WithTimeout(t.ctx, 10*pause)
	defer cancel()
	cancelled, cancel := context.WithCancel(t.ctx)
	cancel()
	for _, ctx := range []context.Context{waiting, cancelled} {
		returned := make(chan error, 1)
		go func() {
			var b reel.Batch
			b.Reset(reel.Limits{Interval: time.Hour})
			_, err := r.source.Read(ctx, r.fromStart(), &b)
			returned <- err
		}()
		select {
		case err := <-returned:
			if reel.IsPermanent(err) {
				t.Fatalf("a cancelled Read returned a permanent error: %v", err)
			}
		case <-t.ctx.Done():
			t.Fatal("Read goes on waiting after its context has ended")
		}
	}
	t.Append(span(1, 4)...)
	pages, _ := r.follow(r.fromStart(), 4)
	t.expect("following after a cancelled Read", pages, span(1, 4))
}
