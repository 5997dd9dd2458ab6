package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/soak"
)

func newSoak() *cobra.Command {
	var config soak.Config
	cmd := &cobra.Command{
		Use:   "soak",
		Short: "Sell for a long time, and check that memory stays flat",
		Long: `Soak floods three replicas behind nginx with orders, one sale after another. It
samples their goroutines and memory and ZooKeeper's watches, and fails if any
grows, or if a sale's audit finds a fault.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Out = cmd.OutOrStdout()
			return soak.Run(cmd.Context(), config)
		},
	}
	cmd.Flags().DurationVar(&config.Duration, "duration", 10*time.Minute, "how long to sell")
	cmd.Flags().IntVar(&config.Orders, "orders", 500_000, "orders after which to move on to a new sale")
	return cmd
}
