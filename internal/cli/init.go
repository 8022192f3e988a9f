package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/pipefile"
)

func initCommand() *cobra.Command {
	var table string
	cmd := &cobra.Command{
		Use:   "init SOURCE SINK",
		Short: "Look at a source and print a pipeline file for it",
		Long: `Inspects the source and prints a pipeline file that copies it to a topic or table
named after it. Comments mark guesses. Passwords become ${SOURCE_PASSWORD} and
${SINK_PASSWORD}. If a Kafka or Elasticsearch URL has a user, init does not
connect, so no password is sent on a guess.`,
		Example: `  reel init postgres://app@db/shop kafka://localhost:9092 --table invoice > reel.yaml
  reel init sqlite:shop.db stdout:`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := pipefile.Draft(cmd.Context(), args[0], args[1], table)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&table, "table", "", "the `TABLE` to read or, from a topic, to write; if it is missing, init lists the choices")
	return cmd
}
