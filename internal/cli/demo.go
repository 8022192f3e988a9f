package cli

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/cli/demo"
)

func demoCommand() *cobra.Command {
	var stay bool
	page := pageFlags{allowChanges: true} // all that it can change is thrown away
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See reel at work, with no set-up",
		Long: `Streams a table through a topic into a table, mends bad steps, joins a live feed
to its history, and checks the counts. It uses SQLite and an in-process broker,
and removes its files. The page takes a free port.`,
		Example:           `  reel demo --stay --http 8080`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case stay:
				return demo.Stay(cmd.Context(), cmd.OutOrStdout(), func(files []string) (string, func(), error) {
					stop, err := page.showFiles(files, console.NewLogger(cmd.ErrOrStderr()))
					return page.URL, stop, err
				})
			case cmd.Flags().Changed("http") || cmd.Flags().Changed("allow-changes"):
				return console.Usagef("--http and --allow-changes are for the page: add --stay")
			}
			return demo.Run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "keep serving the page, with bad steps for you to mend")
	page.declarePage(cmd.Flags(), "0", "the page")
	return cmd
}
