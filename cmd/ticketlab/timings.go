package main

import (
	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/timings"
)

func newTimings() *cobra.Command {
	var orders int
	cmd := &cobra.Command{
		Use:   "timings [sqlite|redis|postgres|ticketlock]...",
		Short: "Time every route and command, on small and large data",
		Long: `Timings prints a table for ticketd on each store, and one for ticketlock on each
backend. A row is a route or a command, and a column is the data that it works on.`,
		ValidArgs: timings.Tables(),
		Args:      cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, tables []string) error {
			if len(tables) == 0 {
				tables = timings.Tables()
			}
			return timings.Run(cmd.Context(), cmd.OutOrStdout(), tables, orders)
		},
	}
	cmd.Flags().IntVar(&orders, "orders", 1_000_000, "orders in the largest sale; the other large sizes are in proportion")
	return cmd
}
