package series

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// An appender writes the topic by the append rule, for the holder of a role.
// What it knows of the topic holds for as long as its producer commits.
type appender struct {
	*role
	writer  *producer // nil until take, and after an error
	takes   int
	found   survey
	first   time.Time
	tail    ties
	stored  appendState
	vouched bool  // only ordered writers have written the topic
	next    int64 // where the next record lands if nobody else writes

	// doubted is the last record's offset in a commit of unknown outcome, and
	// doubtedCount its number of records. They only keep the summary exact.
	doubted, doubtedCount int64
}

// take initialises the append ID, unless it is held, and reads the topic's end.
func (a *appender) take(ctx context.Context) error {
	if a.writer != nil {
		return nil
	}
	// A recent confirmation only spares the role's new owner a needless fence. The
	// one after initialising is what keeps a displaced run from writing.
	if err := a.keep(ctx, a.state.Phase); err != nil {
		return err
	}
	p, err := a.initialise(ctx, appendSlot)
	if err != nil {
		return err
	}
	if err = a.confirm(ctx); err == nil {
		err = a.look(ctx, func(v survey) error { return a.readEnd(ctx, v) }, a.mainLog(), a.slotLog(appendSlot))
	}
	if err != nil {
		p.close()
		return err
	}
	a.writer = p
	a.takes++
	return nil
}

func (a *appender) readEnd(ctx context.Context, v survey) (err error) {
	log := v.whole(a.mainLog())
	a.found, a.next, a.tail = v, log.Until, ties{counts: map[fingerprint]int{}}
	if a.stored, err = v.appendState(ctx); err != nil {
		return err
	}
	if a.vouched, err = v.vouches(ctx, a.stored); err != nil {
		return err
	}
	if a.first, err = v.firstTime(ctx, log); err != nil {
		return err
	}
	if a.tail.time, err = v.lastTime(ctx, log); err != nil {
		return err
	}
	var record reel.Record
	err = v.scanBack(ctx, log, func(r *kgo.Record) bool {
		if restore(&record, r); !record.Time.Equal(a.tail.time) {
			return true
		}
		a.tail.counts[a.tail.fingerprint(&record)]++
		return false
	})
	if err != nil || a.doubtedCount == 0 {
		return err
	}
	landed, err := v.firstTime(ctx, kafkaconn.Span{Partition: log.Partition, From: max(log.From, a.doubted), Until: a.doubted + 1})
	if err != nil {
		return err
	}
	if !landed.IsZero() { // the next append finds them there, and counts them as skipped
		a.summary.Written += a.doubtedCount
		a.summary.Skipped -= a.doubtedCount
	}
	a.doubtedCount = 0
	return nil
}

// append commits those of a stream's next records that the topic lacks. Stream
// counts its records before these. It follows a take, and can be repeated.
func (a *appender) append(ctx context.Context, stream *ties, records []reel.Record) error {
	lost, err := a.lossAmong(ctx, records)
	if err != nil {
		return err
	}
	lacking := a.tail.lacks(records, stream)
	if len(lacking) > 0 {
		if err := a.write(ctx, lacking); err != nil {
			return err
		}
	}
	stream.add(records)
	a.noteLoss(lost)
	a.summary.Written += int64(len(lacking))
	a.summary.Skipped += int64(len(records) - len(lacking))
	return nil
}

// write commits records together with the state.
func (a *appender) write(ctx context.Context, records []reel.Record) error {
	err := a.writer.Transact(ctx, func(ctx context.Context) error {
		if sent := a.writer.encode(a.name, records, nil); len(sent) > 0 {
			if err := a.writer.send(ctx, sent); err != nil {
				return err
			}
			a.doubted, a.doubtedCount = sent[len(sent)-1].Offset, int64(len(sent))
			if err := a.vouchFor(ctx, sent); err != nil {
				return err
			}
		}
		return a.writer.send(ctx, []kgo.Record{a.stateRecord(appendSlot, a.stored)})
	})
	if err != nil {
		a.release()
		return a.client.Explain(ctx, "append to topic "+a.name, err)
	}
	a.doubtedCount = 0
	a.tail.add(records)
	return nil
}

// vouchFor extends the state's word on the order over records that were just
// sent, unless someone else's lie before or among them.
func (a *appender) vouchFor(ctx context.Context, sent []kgo.Record) error {
	from, until := sent[0].Offset, sent[len(sent)-1].Offset+1
	if a.vouched && from != a.next {
		stray, err := a.found.firstTime(ctx, kafkaconn.Span{Partition: a.mainLog(), From: max(a.stored.OrderedUntil, a.found.starts[a.mainLog()]), Until: from})
		if err != nil {
			return err
		}
		a.vouched = stray.IsZero()
	}
	if a.vouched = a.vouched && until-from == int64(len(sent)); a.vouched {
		a.stored.OrderedUntil = until
	}
	a.next = until + 1 // past the commit's marker
	return nil
}

// settle waits until readers see all that was appended.
func (a *appender) settle(ctx context.Context) error {
	if a.writer == nil {
		return nil
	}
	return a.retry(ctx, func() error {
		return a.look(ctx, func(survey) error { return nil }, a.mainLog(), a.slotLog(appendSlot))
	})
}

func (a *appender) release() {
	a.writer.close()
	a.writer = nil
}

func (a *appender) close(ctx context.Context) {
	if n := a.summary.Dropped; n > 0 {
		a.log.Warn("records were dropped, and topic "+a.name+" does not hold them", "records", n)
	}
	a.release()
	a.resign(ctx)
}
