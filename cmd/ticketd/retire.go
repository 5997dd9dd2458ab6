package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/backup"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete SALE", Short: "Delete a sale that has no live order, and free its name", Args: cobra.ExactArgs(1)}
	return reportCommand(cmd, access.Admin,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (catalogue.Listing, error) {
			return client.Delete(cmd.Context(), args[0])
		}, func(out io.Writer, l catalogue.Listing) {
			fmt.Fprintf(out, "%s: deleted (number %08d)\n", l.Name, l.Number)
		})
}

func archiveCommand() *cobra.Command {
	var s storage
	cmd := &cobra.Command{
		Use:   "archive {SALE | --before DATE} FILE",
		Short: "Move finished sales out of the store, into a new file",
		Long: "Save a closed sale, or every finished one before a date, to a new file, and remove\n" +
			"it from the store, where its name and number stay reserved. It works on the store\n" +
			"directly, while other sales go on.",
		Example: "  ticketd sale archive concert concert.backup\n  ticketd sale archive --before 2027-01-15 january.backup",
		PreRunE: s.refuseTwoStores,
	}
	s.addWriterFlags(cmd.Flags())
	fromEnvironment(cmd.Flags())
	before := cmd.Flags().String("before", "", "archive every finished sale whose service date, or else closes_at, is before this `date`")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if many := cmd.Flags().Changed("before"); many && len(args) != 1 || !many && len(args) != 2 {
			return errors.New("give a sale and a file, or --before and a file")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return transfer(cmd, s.openExisting, "archived", func(store ledger.Store, progress backup.Progress) ([]backup.Sale, error) {
			if len(args) == 1 {
				return archiveBefore(cmd, store, *before, args[0], progress)
			}
			archived, err := backup.Archive(cmd.Context(), store, args[0], args[1], progress)
			if err != nil {
				return nil, err
			}
			return []backup.Sale{archived}, nil
		})
	}
	return cmd
}

func archiveBefore(cmd *cobra.Command, store ledger.Store, before, path string, progress backup.Progress) ([]backup.Sale, error) {
	date, err := sale.ParseDate("--before", before)
	if err != nil {
		return nil, err
	}
	archived, left, err := backup.ArchiveBefore(cmd.Context(), store, date, path, progress)
	printEach(cmd.ErrOrStderr(), "left in the store", left)
	if err == nil && len(archived) == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "No sale before %s is ready to be archived.\n", before)
	}
	return archived, err
}
