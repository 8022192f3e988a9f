// Package reel moves records between databases, Kafka and files in numbered
// steps, writes every step down in a SQL ledger, and can go back to any of them.
//
// # Running a pipeline
//
// A [Pipeline] joins a [Source] to a [Sink] through a [Ledger]:
//
//	ledger, err := reel.OpenLedger(ctx, db)
//	p := reel.Pipeline{Name: "orders", Ledger: ledger, Source: source, Sink: sink}
//	err = p.Run(ctx)
//
// Sources and sinks are in the packages under connect, one for each system, so a
// program links only the drivers that it uses. [SinkFunc] and [TransformFunc] bring
// in a program's own code. Each is given one [Batch] of [Record] values for each
// [Step], and [Limits] set its size. The pipeline reuses a batch's memory.
//
// [Pipeline.Run] follows the source until its context ends, or stops at the source's
// end with UntilEmpty. A second process with the same Name stands by.
//
// # Errors
//
// A run retries an error for as long as it lasts, unless it is marked: [Permanent]
// ends the run at once, and [Unknown] after half a minute. A transform or a sink
// refuses single records with [Rejects]. Errors that a caller can act on, such as
// [ErrChanged], match with [errors.Is].
//
// # The commit protocol
//
// Every source and sink goes through the same five steps.
//
//  1. Claim: the worker gets a new epoch for its partitions, which ends any earlier
//     claim, and settles the pending steps that touch them.
//  2. Read a batch, while the one before it is being written.
//  3. Intend: the ledger adds the step as pending, if the epoch still holds.
//  4. Write: the sink commits the records together with a marker for the step.
//  5. Finish: the ledger makes the step done and moves the positions.
//
// Any error after 3 leaves the outcome unknown, and the worker starts again at 1.
// There a sink that is a [Resolver] says whether the step committed, having made
// sure that it cannot any more: such a sink gets each record exactly once. Any
// other sink is given the step again, under the same number.
//
// In the source, 1 is worker.go and settle.go, 2 and 3 are loop.go, and 4 and 5 are
// deliver.go.
//
// # Looking and going back
//
// [Ledger.Status] says where a pipeline stands, [Ledger.Steps] finds a stretch of
// steps, and [Pipeline.Replay] shows its records. [Pipeline.Rewind] moves the
// positions back, and can remove the later output; [Pipeline.Redo] mends just the
// stretch. Both work under running workers. [Pipeline.Reset] accepts a changed
// source, sink or ledger. Each of the three can first show its [Plan].
//
// # Writing a connector
//
// A source implements [Source] and a sink [Sink]. The other interfaces are optional,
// and each adds one ability. Package reeltest checks a connector against all of them.
package reel
