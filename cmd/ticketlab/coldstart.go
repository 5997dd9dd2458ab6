package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/coldstart"
	"github.com/ticketlock/ticketlock/internal/lab/network"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

func newColdStart() *cobra.Command {
	var config coldstart.Config
	cmd := &cobra.Command{
		Use:       "coldstart [sqlite|redis|postgres]...",
		Short:     "Time a replica's start and first searches on a whole railway",
		ValidArgs: rig.Stores(),
		Args:      cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, stores []string) error {
			if min(config.Trains, config.Days, config.Batch) < 1 || min(config.Orders, config.Large) < 0 {
				return errors.New("--trains, --days and --batch must be at least 1, and --orders and --large at least 0")
			}
			if len(stores) == 0 {
				stores = rig.Stores()
			}
			for _, store := range stores {
				if err := coldstart.Run(cmd.Context(), cmd.OutOrStdout(), store, config); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.GTFS, "gtfs", "", "sell the trains of this GTFS `feed` (default: a generated one)")
	flags.IntVar(&config.Trains, "trains", network.RealTrains, "trains a day in the generated feed")
	flags.IntVar(&config.Days, "days", 15, "days on sale")
	flags.IntVar(&config.Orders, "orders", 5_000_000, "orders over all trains")
	flags.IntVar(&config.Batch, "batch", 10, "orders in each entry of a train's ledger")
	flags.IntVar(&config.Large, "large", 3_000_000, "orders in one further sale")
	return cmd
}
