package reel

import "context"

// A Sink takes a pipeline's steps, one at a time. On its own it gets each step
// at least once, with b.Step.Number as the key by which to tell a repeat; a sink
// that is also a [Resolver] gets each exactly once.
type Sink interface {
	// Write stores the batch, which may be empty, and leaves it unchanged.
	//
	// A [Rejects] error promises that nothing was stored, and lists all the
	// records that the sink can tell it will never take; Write may then be called
	// again for the same step without them. After any other error the outcome is
	// unknown: the pipeline claims again and settles the step, unless the error
	// is marked with [Permanent].
	Write(ctx context.Context, b *Batch) error
}

// SinkFunc makes a [Sink] of a function.
type SinkFunc func(ctx context.Context, b *Batch) error

// Write calls f.
func (f SinkFunc) Write(ctx context.Context, b *Batch) error { return f(ctx, b) }

// A Describer is a sink that can say what it is.
type Describer interface {
	// Describe connects, checks what it can against the records it will get, and
	// changes nothing. It is called before any other method. The source's
	// Schemas are nil if a transform stands between the two.
	Describe(ctx context.Context, source SourceInfo) (SinkInfo, error)
}

// SinkInfo is what a sink tells about itself.
type SinkInfo struct {
	// Identity says, to a person, where the output goes. The ledger stores it and
	// a run stops if it changes, so it holds no secret, no host and nothing that
	// may vary.
	Identity string
	// Setup lists what the sink will create before it first writes, such as DDL.
	Setup []string
	// Upserts is true if a record replaces the earlier one of its key.
	Upserts bool
	// Key names the fields by which it upserts, if they are the same for all records.
	Key []string
	// Warnings are logged once, at the start of a run.
	Warnings []string
}

// A Mark is the marker of a step: what a [Resolver] stores together with the
// step's output. ID and Step are its key.
type Mark struct {
	// Pipeline is the pipeline's name, and ID the random identity of its entry
	// in the ledger: 32 hexadecimal digits.
	Pipeline string `json:"pipeline"`
	ID       string `json:"id"`
	Step     int64  `json:"step"`
	// Epoch numbers the claim under which the step is written. No two claims of
	// one ID share an epoch.
	Epoch int64 `json:"epoch"`
	// Replaces, in a redo, is the step whose output this one takes the place of,
	// and whose number that output carries. Otherwise it is 0.
	Replaces int64 `json:"replaces,omitempty"`
	// Since is 0 if Detail stands alone. Otherwise Detail is read together with
	// those of the committed markers from step Since on, and no step before that is
	// still in doubt. Only a [MarkerKeeper] is given one to write, and it need not store it.
	Since int64 `json:"-"`
	// Detail is JSON with the positions after the step. A sink stores it and
	// gives it back unchanged.
	Detail string `json:"detail"`
}

// A Resolver is a sink whose Write commits b.Mark and the records atomically,
// and which can tell afterwards whether that happened.
type Resolver interface {
	// Begin opens the epoch m.Epoch, before its first Write; m.Step is 0. It
	// returns the committed marker with the highest Step among those that
	// pipelines named m.Pipeline, of any ID, have left for this destination, or
	// the zero Mark. A Write that is still in flight elsewhere does not hold it up
	// for long and need not be counted.
	//
	// Unless m.Since is 0, a sink that can tell that the output of m.ID's steps from
	// that one on is gone, though their markers are not, fails with [ErrChanged].
	Begin(ctx context.Context, m Mark) (newest Mark, err error)

	// Resolve first makes sure that the step m can never commit later, whichever
	// process is writing it, and then returns its stored marker, or the zero Mark
	// if it did not commit. m has no Detail, and the result need have none if a
	// later step of the same epoch has committed. Resolve may be called without
	// Begin, by several processes at once, and again for the same step.
	Resolve(ctx context.Context, m Mark) (committed Mark, err error)
}

// A MarkerKeeper is a [Resolver] that can list its markers and remove old ones.
// A marker of its can therefore hold the step's own positions, and not those of
// every partition. Both methods may be called without Begin, and by several
// processes at once.
type MarkerKeeper interface {
	// Markers returns the committed markers of first.ID from first.Step on, in the
	// order of their steps. It may leave out any that comes before the newest one's
	// Since, and all but the newest if that is 0. It fences nobody.
	Markers(ctx context.Context, first Mark) ([]Mark, error)
	// Prune removes the committed markers of first.ID before first.Step, whose
	// steps are settled and will not be undone. Their output stays, and a step that
	// Resolve has kept from committing can still never commit.
	Prune(ctx context.Context, first Mark) error
}

// A Resetter is a [Resolver] that keeps knowledge about its output, which a reset
// carries over or gives up. Both methods may be called without Begin.
type Resetter interface {
	// CheckOutput fails with [ErrChanged] if the output of first.ID's steps from
	// first.Step on is gone. written says that there was some, though no marker tells.
	CheckOutput(ctx context.Context, first Mark, written bool) error
	// Reset follows a reset that has made the step start. If the pipeline keeps its
	// output, that counts from here on as the output of this step.
	Reset(ctx context.Context, start Mark, keepsOutput bool) error
}

// A Trier is a sink that can tell what it would make of some records.
type Trier interface {
	// Try returns the error, such as [Rejects], that Write would most likely return
	// for the batch, and stores nothing. It is called after Describe, without Begin.
	Try(ctx context.Context, b *Batch) error
}

// An Undoer is a [Resolver] that can take a step's output away. Its Write also
// honours b.Mark.Replaces, removing the old output atomically with adding the new.
type Undoer interface {
	// CanUndo returns nil, or the reason why the output of the steps of first.ID,
	// from first.Step on, cannot be removed. Step 0 asks about steps yet to come.
	CanUndo(ctx context.Context, first Mark) error
	// Undo stores the rewind's marker m, unless it is there, and then removes
	// the output of the listed steps. It is idempotent, may be called without
	// Begin and by several processes at once, and gets a long list in parts, the newest first.
	Undo(ctx context.Context, m Mark, steps []int64) error
}

// A Cascader is an [Undoer] in which removing output can delete or change other
// data, as a foreign key does.
type Cascader interface {
	// Cascade tells what removing the output of the steps from first to last would
	// do beyond that: all together, or each step by itself as in a redo. It follows
	// CanUndo, and changes nothing.
	Cascade(ctx context.Context, first, last int64, stepByStep bool) (Cascade, error)
}

// A Cascade is what a removal deletes or changes beside the output that it is for.
type Cascade struct {
	// Cause says, to a person, what would be lost and why. It is empty if nothing would.
	Cause string
	// Records counts those that are known of.
	Records int64
}

// A Transform turns the records that were read into the records to write.
type Transform interface {
	// Apply adds to out any number of records for each one of in, keeping their
	// Partition and Offset where it can. If it returns [Rejects], out holds the
	// results of all the other records. It does not write into in's bytes.
	//
	// Unless it sets out.Typed, the pipeline then finds each record's origin, as
	// [Batch.Origins] does. The record gets that one's table and Op if it has none,
	// and the types of the fields whose values are unchanged. A Schema with Columns
	// that the transform was not given stays as it is. Before is dropped, unless
	// out.KeepBefore is set.
	Apply(ctx context.Context, in, out *Batch) error
}

// TransformFunc makes a [Transform] of a function.
type TransformFunc func(ctx context.Context, in, out *Batch) error

// Apply calls f.
func (f TransformFunc) Apply(ctx context.Context, in, out *Batch) error { return f(ctx, in, out) }
