package kafkaconn

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel/internal/pause"
)

const (
	// overdue is the wait after which a broker is examined. It exceeds a fetch's long poll.
	overdue = 750 * time.Millisecond
	// grace is how long a broker that is being examined may take to answer.
	grace = time.Second
	// unsettled is how long the brokers may take to hear that one of them was dropped.
	unsettled = 3 * time.Second
	// remember is how long a silent broker is still probed once it is neither a
	// seed nor listed. By then no client has it in its own list.
	remember = 10 * time.Minute
	// watchEvery paces the search for overdue links, and the probes of one broker.
	watchEvery = 250 * time.Millisecond
)

// A roster is what all the clients of one [Open] know of the cluster's brokers.
//
// The client gets over a dead broker by itself, but waits out a time-out each
// time that it picks one that hangs. So the roster makes the second look like the
// first: a broker that does not answer a probe, while another does, is silent. Its
// connections are closed and it is not dialed until it answers again. A wrong
// verdict costs only a retry, as any lost connection does.
type roster struct {
	options  []kgo.Opt // for a client that is not watched
	connect  func(ctx context.Context, network, address string) (net.Conn, error)
	tls      bool // whether connect is known to encrypt, be it by the caller's own options
	seeds    []string
	patience time.Duration
	began    time.Time
	watching func() // starts watch, once

	mu       sync.Mutex
	listed   []string      // the live brokers, as the cluster last gave them
	most     int           // the most that it has listed
	dropped  time.Duration // when it was last seen to have lost one, or zero
	links    map[*link]struct{}
	examined map[string]bool
	silent   map[string]bool
	took     map[string]time.Duration // each broker's last probe
}

// newRoster takes the seeds and the dialer that the options come to. It watches
// from the first dial until ctx ends.
func newRoster(ctx context.Context, options []kgo.Opt) (*roster, error) {
	resolved, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	defer resolved.Close()
	r := &roster{
		options: options, began: time.Now(), links: map[*link]struct{}{},
		examined: map[string]bool{}, silent: map[string]bool{}, took: map[string]time.Duration{},
	}
	r.connect, _ = resolved.OptValue(kgo.Dialer).(func(context.Context, string, string) (net.Conn, error))
	encryption, _ := resolved.OptValue(kgo.DialTLSConfig).(*tls.Config)
	r.tls = encryption != nil
	r.seeds, _ = resolved.OptValue(kgo.SeedBrokers).([]string)
	r.patience, _ = resolved.OptValue(kgo.RequestTimeoutOverhead).(time.Duration)
	r.watching = sync.OnceFunc(func() { go r.watch(ctx) })
	return r, nil
}

// clientOptions make a client start from every broker known so far, and be watched.
func (r *roster) clientOptions() []kgo.Opt {
	return append(slices.Clip(r.options), kgo.SeedBrokers(r.known()...), kgo.DialTLSConfig(nil), kgo.Dialer(r.dial))
}

// now is a clock that never goes back, and is never zero.
func (r *roster) now() time.Duration { return time.Since(r.began) + 1 }

// known returns the seeds and the listed brokers.
func (r *roster) known() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Concat(r.seeds, r.listed)
	slices.Sort(all)
	return slices.Compact(all)
}

// learn takes note of the brokers in a response.
func (r *roster) learn(response *kmsg.MetadataResponse) {
	listed := addresses(response)
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.listed, func(address string) bool { return !slices.Contains(listed, address) }) {
		r.dropped = r.now()
	}
	r.listed, r.most = listed, max(r.most, len(listed))
}

func addresses(response *kmsg.MetadataResponse) (all []string) {
	for _, b := range response.Brokers {
		all = append(all, net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))))
	}
	slices.Sort(all)
	return all
}

// size is the number of brokers that the cluster is known to have, dead or alive.
func (r *roster) size() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.most, len(r.listed)+len(r.silent))
}

func (r *roster) admit(l *link) bool {
	r.watching()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.silent[l.address] {
		l.cut()
		return false
	}
	r.links[l] = struct{}{}
	return true
}

func (r *roster) release(l *link) {
	l.cut()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.links, l)
}

// watch has the brokers of overdue links examined.
//
// A broker that answers may itself be waiting for one that hangs, as a leader
// does for a transaction's coordinator, and it gives up only after half a minute.
// So once the cluster has dropped a broker, what is overdue is asked afresh.
func (r *roster) watch(ctx context.Context) {
	for pause.For(ctx, watchEvery) == nil {
		if len(r.known()) < 2 {
			continue
		}
		r.mu.Lock()
		now := r.now()
		for l := range r.links {
			switch {
			case !l.waitsSince(now - overdue):
			case r.dropped != 0 && l.waitsSince(r.dropped+unsettled):
				l.cut()
			case !r.examined[l.address]:
				r.examined[l.address] = true
				go r.examine(ctx, l.address)
			}
		}
		r.mu.Unlock()
	}
}

// examine probes a broker for as long as it is silent, and once more.
func (r *roster) examine(ctx context.Context, address string) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.examined, address)
		delete(r.silent, address)
	}()
	forget := r.now() + remember
	for silent, again := false, true; again; {
		answer, err := r.probeInTime(ctx, address, &silent)
		switch again = silent; {
		case !silent && err == nil:
			r.learn(answer)
		case isTimeout(err):
			again = silent && (slices.Contains(r.known(), address) || r.now() < forget)
		case err == nil && r.isBehind(ctx, address, answer):
		default: // it is back, or has died, which the client sees for itself
			silent = false
			r.setSilent(address, false)
		}
		if pause.For(ctx, watchEvery) != nil {
			return
		}
	}
}

// probeInTime probes a broker, and makes it silent if another answers once its grace is over.
func (r *roster) probeInTime(ctx context.Context, address string, silent *bool) (answer *kmsg.MetadataResponse, err error) {
	r.mu.Lock()
	late := time.After(grace + 2*r.took[address]) // so a broker that is only far away is soon given enough
	r.mu.Unlock()
	done := make(chan struct{})
	go func() {
		defer close(done)
		answer, err = r.probe(ctx, address)
	}()
	for !*silent {
		select {
		case <-done:
			return answer, err
		case <-late:
		}
		if other := r.probeOthers(ctx, address); other != nil {
			select {
			case <-done:
			default:
				*silent = true
				r.setSilent(address, true)
			}
		}
		late = time.After(grace)
	}
	<-done
	return answer, err
}

// isBehind reports whether a broker's answer differs from another's. One that has
// just woken still takes itself for a leader, and would give old ends of logs.
func (r *roster) isBehind(ctx context.Context, address string, answer *kmsg.MetadataResponse) bool {
	other := r.probeOthers(ctx, address)
	return other != nil && !slices.Equal(addresses(other), addresses(answer))
}

func (r *roster) setSilent(address string, silent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !silent {
		delete(r.silent, address)
		return
	}
	r.silent[address] = true
	for l := range r.links {
		if l.address == address {
			l.cut()
		}
	}
}

// probe asks one broker for the list of brokers, on a connection of its own.
func (r *roster) probe(ctx context.Context, address string) (*kmsg.MetadataResponse, error) {
	client, err := kgo.NewClient(append(slices.Clip(r.options), kgo.SeedBrokers(address))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	request, began := kmsg.NewPtrMetadataRequest(), time.Now()
	request.Topics = []kmsg.MetadataRequestTopic{} // nil means all
	answer, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.took[address] = time.Since(began)
	}
	return answer, err
}

// probeOthers learns from the first of a few other brokers to answer, and returns
// its answer, or nil.
func (r *roster) probeOthers(ctx context.Context, address string) *kmsg.MetadataResponse {
	const few = 3
	others := r.known()
	r.mu.Lock()
	others = slices.DeleteFunc(others, func(other string) bool { return other == address || r.silent[other] })
	r.mu.Unlock()
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	others = others[:min(len(others), few)]
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan *kmsg.MetadataResponse, len(others))
	for _, other := range others {
		go func() {
			answer, _ := r.probe(ctx, other) // only an answer counts
			answers <- answer
		}()
	}
	for range others {
		if answer := <-answers; answer != nil {
			r.learn(answer)
			return answer
		}
	}
	return nil
}
