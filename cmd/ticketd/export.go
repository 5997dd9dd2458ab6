package main

import (
	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

func exportCommand() *cobra.Command {
	var server remote
	cmd := &cobra.Command{
		Use:     "export SALE",
		Short:   "Write a sale's tickets as CSV",
		Example: "  ticketd export concert > concert.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := server.client(access.Admin)
			if err != nil {
				return err
			}
			return client.Export(cmd.Context(), args[0], cmd.OutOrStdout())
		},
	}
	server.addFlags(cmd.Flags())
	return cmd
}
