package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/cutoff"
)

func newCutoff() *cobra.Command {
	var config cutoff.Config
	var jsonPath string
	cmd := &cobra.Command{
		Use:   "cutoff",
		Short: "Cut a holder's ZooKeeper server off from its leader, beside Curator",
		Long: `Cutoff has ticketlock and Curator each hold a lock through one follower, cuts
that follower off from the leader, and times when each holder is told and when
its successor is granted the lock. A trial takes about 15 seconds. The status
is 1 if ticketlock's holder was ever told late.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Progress = cmd.ErrOrStderr()
			if err := checkWritable(jsonPath); err != nil {
				return err
			}
			report, err := cutoff.Run(cmd.Context(), config)
			if report == nil || len(report.Trials) == 0 {
				return err
			}
			return errors.Join(err, report.WriteTable(cmd.OutOrStdout()), save(config.Progress, jsonPath, report.WriteJSON))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Trials, "trials", 20, "how many times to cut")
	flags.StringVar((*string)(&config.Bug), "plant", "", "plant the `bug` late-loss in ticketlock's holder, to see the test fail")
	flags.StringVar(&jsonPath, "json", "", "write the figures to `FILE`")
	return cmd
}
