package main

// A rule is code that safety rests on, and the test that must miss it.
type rule struct {
	name string
	// code stands once in file, and without takes its place.
	file, code, without string
	// test is a pattern for -run in pkg, and says is part of its failure.
	pkg, test, says string
}

const (
	simulation, schedules = "./internal/test/sim", "TestSchedules"
	// Which of the checker's findings comes first depends on the seeds. Each ends like this.
	brokenPromise = "; replay: go test"
)

var rules = []rule{
	{
		name: "epoch", file: "internal/ledger/commit.go",
		code: "checkEpoch(known, names, s.Epoch); err != nil", without: "checkEpoch(known, names, s.Epoch); false",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "guarded-finish", file: "internal/ledger/commit.go",
		code: "case s.State != StatePending:", without: "case false:",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "settle-before-rewind", file: "internal/ledger/commit.go",
		code: "if Rewinds(pending[i:]) || abandoned", without: "if abandoned",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "owner", file: "internal/ledger/claim.go",
		code: "(mode == Renew || alive[owner])", without: "(mode != Renew && alive[owner])",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "rewind-once", file: "internal/ledger/rewind.go",
		code: "added != nil && added.Worker == s.Worker", without: "added != nil && false",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "prune-stops-at-pending", file: "internal/ledger/prune.go",
		code: "for _, s := range pending {", without: "for _, s := range pending[:0] {",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "kfk-reconcile", file: "internal/ledger/commit.go",
		code: "err := tx.reconcile(); err != nil", without: "err := error(nil); err != nil",
		pkg: simulation, test: "TestKfkOffsetSchedules", says: brokenPromise,
	},
	{
		name: "kfk-pending-undo", file: "internal/ledger/kfkoffset/kfkoffset.go",
		code: "if pending[i].Undo {", without: "if false {",
		pkg: simulation, test: "TestKfkOffsetSchedules", says: brokenPromise,
	},
	{
		name: "model-tombstone", file: "internal/test/model/table.go",
		code: "t.marks[key] = reel.Mark{}", without: "",
		pkg: simulation, test: schedules, says: brokenPromise,
	},
	{
		name: "pending-step", file: "internal/ledger/commit.go",
		code: "abandoned || other.blocks(names)", without: "abandoned",
		pkg: "./internal/ledger", test: "TestPendingStepKeepsTheNextOneOut", says: "gave <nil> and <nil>",
	},
	{
		name: "contiguity", file: "internal/ledger/commit.go",
		code: "at != r.From {", without: "false {",
		pkg: "./internal/ledger", test: "TestRangeMustStartAtThePosition", says: "a range after a gap gave <nil>",
	},
	{
		name: "marker-comparison", file: "marker.go",
		code: "return s.checkMarker(ctx, granted, newest)", without: "_ = newest\nreturn nil",
		pkg: ".", test: "TestRestoredSinkGetsWhatItLost/sqlite", says: "got <nil>, want a permanent error",
	},
	{
		name: "sql-tombstone", file: "internal/sql/sqlsink/markers.go",
		code: "return s.settle(ctx, m, stateAborted)",
		without: `var stored reel.Mark
			err := s.patiently(ctx, "", func(ctx context.Context, conn *sql.Conn) (err error) {
				if stored, err = s.readMarker(ctx, conn, "pipeline_id = ? AND step = ?", m.ID, m.Step); err == sql.ErrNoRows {
					return nil
				}
				return err
			})
			return stored, err`,
		pkg: "./internal/sql/sqlsink", test: "TestConformance/postgres/Fence", says: "resolved as uncommitted returned <nil>",
	},
	{
		name: "file-tombstone", file: "connect/file/commit.go",
		code: "_, commitErr := f.commit(m, nil, nil)", without: "return marker{}, nil\nvar commitErr error",
		pkg: "./connect/file", test: "TestConformance/.*/Fence", says: "resolved as uncommitted returned <nil>",
	},
	{
		name: "kafka-fence", file: "connect/kafka/sink.go",
		code: "s.fence(ctx, transactionalID(m))", without: `s.fence(ctx, transactionalID(m)+"-nobody")`,
		pkg: "./connect/kafka", test: "TestFencedWriterStaysFenced", says: "got error <nil>",
	},
	{
		name: "sql-fence", file: "internal/sql/sqlsource/fence.go",
		code: "for err == nil && len(awaited) > 0 {", without: "for false {",
		pkg: "./internal/sql/sqlsource", test: "TestLateCommit$/postgres", says: "did not wait",
	},
}
