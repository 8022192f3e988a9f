package reel

import (
	"context"
	"time"
)

// A Source gives records by position. It keeps no position that matters: each
// Read is told where to start, and that can be anywhere the source has been.
//
// Read is never called twice at once; every other method may run beside it.
// An error is retried after a pause unless it is marked with [Permanent]. A
// server that stops answering must become an error, not a call that hangs.
type Source interface {
	// Describe says what the source is. It is called at every claim, asks the
	// server afresh, and changes nothing.
	Describe(ctx context.Context) (SourceInfo, error)

	// Bounds returns for each partition the range from its earliest position to
	// a safe end: one that covers all that was committed before the call, and
	// before which no record can still appear. It waits until that holds. A
	// partition whose Until is empty holds no records.
	Bounds(ctx context.Context) ([]Range, error)

	// Read adds to b the records of a prefix of each wanted range, in order
	// within a partition, until b is full, and returns those prefixes; each
	// starts at its From and has moved. A prefix may hold no record, where it
	// crosses a gap.
	//
	// If every wanted range has an Until, Read returns no prefix only when none
	// of them has anything left (a From at or past its Until has nothing left).
	// An empty Until follows the source: Read then returns what has arrived,
	// which may be nothing, and may wait b.Limits().Interval for more.
	//
	// When the source's partitions are no longer those of the last Describe or
	// Assignment, a Read that follows returns [ErrPartitionsChanged]. After any
	// error the pipeline discards b.
	Read(ctx context.Context, want []Range, b *Batch) ([]Range, error)
}

// SourceInfo is what a source tells about itself.
type SourceInfo struct {
	// Identity says, to a person, what positions refer to: a topic and its ID, or
	// a database, table and cursor. The ledger stores it and a run stops if it
	// changes, so it holds no secret, no host and nothing that may vary.
	Identity string
	// Reads has the unique IDs, if any, of what the source reads, such as topics. A
	// sink that would write to one of them refuses, as it would feed itself.
	Reads []string
	// Start has every partition, with the position where a new pipeline begins.
	Start map[string]Position
	// StartSetting is the setting that chose Start, such as "start: latest", if
	// the user gave one.
	StartSetting string
	// Offsets is true if positions are offsets, which count from 0 and make
	// ranges [From, Until), and false if they are cursor values.
	Offsets bool
	// Rereads is true if a range can be read again, which going back needs.
	Rereads bool
	// RangesOnly is true if Read obeys [Limits.RangesOnly].
	RangesOnly bool
	// Shared is true if the source is a [Sharer] that is set to share.
	Shared bool
	// MayMiss is true if a record that commits late can be missed. Guarantee
	// says in a sentence what is promised, and why.
	MayMiss   bool
	Guarantee string
	// Unfollowable, if set, says why going on from a position would miss records,
	// and what would mend that. Only a first copy, with UntilEmpty, is allowed then.
	Unfollowable error
	// MissesUpdates, if set, says that the source was left to follow new records
	// only, and what would mend that. With a sink that upserts, it is Unfollowable.
	MissesUpdates error
	// Unreachable counts records that no range will ever hold, such as rows with
	// a NULL cursor.
	Unreachable int64
	// Schemas has one for each table whose types the source knows before it reads.
	Schemas []*Schema
	// Warnings are logged once, at the start of a run.
	Warnings []string
}

// A Measurer is a source that can tell how much lies ahead.
type Measurer interface {
	// Measure returns the ranges with Count set to an estimate, or to -1 if no
	// cheap one exists, and with each empty Until set to the present end. It
	// does not wait for a safe end. If the start of a range is gone, the error
	// matches [ErrRecordsGone].
	Measure(ctx context.Context, ranges []Range) ([]Range, error)
}

// A Seeker is a source that can find records by their time.
type Seeker interface {
	// SeekTime returns for each partition the position from which the first
	// record stamped t or later is read next, or its end if it has none.
	SeekTime(ctx context.Context, t time.Time) (map[string]Position, error)
}

// An Acknowledger is a source that shows others how far the pipeline has come.
type Acknowledger interface {
	// Acknowledge gets the positions of this worker's partitions after each
	// claim and step. It must not block or keep the map. Nothing depends on its
	// success: the ledger alone says where a pipeline stands.
	Acknowledge(positions map[string]Position)
}

// A Witnesser is a source that can give a witness for a position that it has not
// read up to, such as one that was reset. See [Range].
type Witnesser interface {
	// Witness describes what the source now holds up to the position. It may be empty.
	Witness(ctx context.Context, partition string, at Position) (string, error)
}

// A Sharer is a source with offsets that assigns its partitions to several workers.
// It only assigns; the ledger's epochs keep two workers from writing one range.
type Sharer interface {
	// Assignment returns this worker's partitions, possibly none, and the group's
	// generation, which rises with each rebalance. Unless that is above after, it
	// asks for a rebalance and waits for it.
	//
	// Workers of one pipeline on one ledger give the same pipelineID. Workers
	// that give different ones must not be assigned shares of one whole.
	Assignment(ctx context.Context, pipelineID string, after int64) (generation int64, partitions []string, err error)
}
