package cli

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel"
)

func resetCommand() *cobra.Command {
	reset := &move{
		targetFlags: targetFlags{toEarliest, toLatest, toStep, toTime, toRecordTime, toSink, toLedger},
		planner:     (*reel.Pipeline).PlanReset,
		mover:       (*reel.Pipeline).Reset,
	}
	// A lost ledger is one of the things that a reset mends.
	return (&change{operation: reset, createsLedger: true}).attach(&cobra.Command{
		Use:   "reset [FILE] TARGET",
		Short: "Accept a changed source or sink, or a lost ledger",
		Long: `A run stops when its source, sink or ledger has changed. reset accepts them as they
are, and starts a new history at TARGET, one of the --to flags. Earlier steps can
no longer be rewound to. The sink keeps its output.

Stop the pipeline first: reset refuses while a worker is alive, and takes about
10 seconds to tell. Even a dry run creates a missing reel_commits table or SQLite
sink file.`,
		Example: `  reel reset --to-earliest    # the topic was recreated
  reel reset --to-sink        # the ledger was lost, or restored from a backup
  reel reset --to-ledger      # the sink has its records, and has lost its markers`,
	})
}
