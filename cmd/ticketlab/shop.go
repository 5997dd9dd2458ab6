package main

import (
	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/shop"
)

// newShop is how the lab runs each replica of a shop as a process of its own.
func newShop() *cobra.Command {
	var servers shop.Servers
	cmd := &cobra.Command{
		Use:    "shop DESIGN ADDRESS",
		Short:  "Run one replica of a seller that may be unsafe on purpose",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return shop.Serve(cmd.Context(), shop.Design(args[0]), args[1], servers)
		},
	}
	cmd.Flags().StringVar(&servers.Redis, "redis", "", "Redis's `address`")
	cmd.Flags().StringVar(&servers.ZooKeeper, "zookeeper", "", "ZooKeeper's `address`")
	cmd.Flags().StringVar(&servers.Postgres, "postgres", "", "PostgreSQL's `URL`")
	cmd.Flags().StringVar(&servers.Plan, "plan", "", "the `file` with the plan of a timetable")
	cmd.Flags().StringVar(&servers.Date, "date", "", "the timetable's `date`")
	return cmd
}
