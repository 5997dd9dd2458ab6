package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock/sql"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema postgres|mysql",
		Short: "Print the SQL that creates the tables of the locks",
		Long: `Print the SQL that creates the tables of the locks, for a database whose user may
not create them itself. No backend is contacted.`,
		Example:           "  ticketlock schema postgres | psql mydb",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]cobra.Completion{"postgres", "mysql"}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(_ *cobra.Command, args []string) error {
			statements, err := sql.Schema(args[0])
			if err != nil {
				return exitError{exitUsage, err}
			}
			_, err = fmt.Print(statements)
			return err
		},
	}
}
