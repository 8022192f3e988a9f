// Package seriescmd is `reel series` and its subcommands.
package seriescmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/reel/reel/internal/cli/console"
	"github.com/reel/reel/internal/pipefile"
	"github.com/reel/reel/series"
)

// Command returns `reel series`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "series",
		Short: "Keep a time series in a Kafka topic: history and live data as one stream",
		Long: `A series is a topic whose timestamps are the data's own. It needs no pipeline file
and no ledger. URL is kafka://[user:password@]host:port/topic.`,
		Example: `  reel series backfill kafka://localhost:9092/taxi history.csv --time timestamp`,
		// Without these two, cobra answers a mistyped subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	flags := cmd.PersistentFlags()
	flags.StringSlice("brokers", nil, "more brokers to start from, as `HOST:PORT`,...")
	flags.String("sasl", "", "log in as the URL's user by `MECHANISM`: plain, scram-sha-256 or scram-sha-512")
	flags.Bool("tls", false, "encrypt; implied by the other --tls flags. --sasl plain needs --tls or --tls=false")
	flags.String("tls-ca", "", "trust only the certificates in this PEM `FILE`")
	flags.String("tls-cert", "", "the client certificate's PEM `FILE`")
	flags.String("tls-key", "", "the client key's PEM `FILE`")
	cmd.AddCommand(readCommand(), statusCommand())
	cmd.AddCommand(writeCommand(), backfillCommand(), recordCommand(), spliceCommand())
	return cmd
}

// onTopic gives run the topic that a subcommand's first argument names, and the other arguments.
func onTopic(run func(*cobra.Command, *series.Topic, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		topic, err := openTopic(cmd, args[0])
		if err != nil {
			return err
		}
		defer topic.Close()
		return run(cmd, topic, args[1:])
	}
}

// openTopic does not connect.
func openTopic(cmd *cobra.Command, url string) (_ *series.Topic, err error) {
	flags := cmd.Flags()
	text := func(name string) string { return flags.Lookup(name).Value.String() }
	c := series.Connection{URL: url, SASL: text("sasl"), Unencrypted: flags.Changed("tls") && text("tls") == "false"}
	if c.Brokers, err = flags.GetStringSlice("brokers"); err != nil {
		return nil, err
	}
	if text("tls") == "true" || slices.ContainsFunc([]string{"tls-ca", "tls-cert", "tls-key"}, flags.Changed) {
		if c.TLS, err = pipefile.TLS(text("tls-ca"), text("tls-cert"), text("tls-key")); err != nil {
			return nil, console.Usagef("%w", err)
		}
	}
	topic, err := series.Open(c)
	if err != nil {
		return nil, console.Usagef("%w", err)
	}
	return topic, nil
}
