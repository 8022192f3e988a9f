package cli

import (
	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/pipefile"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the pipeline file, for an editor",
		Long: `With the schema, an editor completes and checks a pipeline file that starts with

  # yaml-language-server: $schema=reel.schema.json`,
		Example:           "  reel schema > reel.schema.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return pipefile.WriteSchema(cmd.OutOrStdout()) },
	}
}
