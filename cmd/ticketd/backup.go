package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/backup"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

func backupCommand() *cobra.Command {
	s := storage{acceptLostWrites: true} // it writes nothing
	cmd := &cobra.Command{
		Use:   "backup FILE [SALE...]",
		Short: "Save sales to a new file, while selling goes on",
		Long: "Save the named sales, or all, to a new file that restores into any kind of store.\n" +
			"It reads the store directly, while selling goes on.",
		Example: "  ticketd backup monday.backup --store redis://127.0.0.1:6379",
		Args:    cobra.MinimumNArgs(1),
		PreRunE: s.refuseTwoStores,
		RunE: func(cmd *cobra.Command, args []string) error {
			return transfer(cmd, s.openExisting, "saved", func(store ledger.Store, progress backup.Progress) ([]backup.Sale, error) {
				return backup.WriteFile(cmd.Context(), store, args[0], args[1:], progress)
			})
		},
	}
	s.addFlags(cmd.Flags())
	fromEnvironment(cmd.Flags())
	return cmd
}

func restoreCommand() *cobra.Command {
	var s storage
	cmd := &cobra.Command{
		Use:   "restore FILE [SALE...]",
		Short: "Add the sales of a backup to a store",
		Long: "Add the named sales of a backup, or all, to a store, which may be in use. Where\n" +
			"the store has only the beginning of a sale, it adds the rest. It never overwrites\n" +
			"an entry. If it is interrupted, run it again.",
		Example: "  ticketd restore monday.backup --store postgres://ticketd@127.0.0.1/tickets",
		Args:    cobra.MinimumNArgs(1),
		PreRunE: s.refuseTwoStores,
	}
	s.addWriterFlags(cmd.Flags())
	fromEnvironment(cmd.Flags())
	check := cmd.Flags().Bool("check", false, "only check the file, and list its sales")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		if *check {
			err = checkBackup(cmd, file, args[1:])
		} else {
			err = transfer(cmd, s.open, "restored", func(store ledger.Store, progress backup.Progress) ([]backup.Sale, error) {
				return backup.Restore(cmd.Context(), store, file, args[1:], progress)
			})
		}
		if err != nil {
			return fmt.Errorf("restore %s: %w", args[0], err)
		}
		return nil
	}
	return cmd
}

func checkBackup(cmd *cobra.Command, file io.Reader, names []string) error {
	sales, err := backup.Verify(cmd.Context(), file, names, progressLines(cmd.ErrOrStderr()))
	if err != nil {
		return err
	}
	return printBackedUp(cmd.OutOrStdout(), "sound", sales)
}

// transfer runs work on the store, and lists the sales that it finished even if it then failed.
func transfer(cmd *cobra.Command, open func(context.Context) (ledger.Store, error), result string,
	work func(ledger.Store, backup.Progress) ([]backup.Sale, error),
) error {
	store, err := open(cmd.Context())
	if err != nil {
		return err
	}
	defer store.Close()
	sales, err := work(store, progressLines(cmd.ErrOrStderr()))
	if printErr := printTransferred(cmd.OutOrStdout(), result, sales); err == nil {
		return printErr
	}
	return err
}

// progressLines prints at most a line a second, and so nothing for quick work.
func progressLines(out io.Writer) backup.Progress {
	last := time.Now()
	return func(sale string, pass backup.Pass, done, total int64) {
		if time.Since(last) < time.Second {
			return
		}
		last = time.Now()
		if total == 0 {
			fmt.Fprintf(out, "%s: %s %d entries\n", sale, pass, done)
		} else {
			fmt.Fprintf(out, "%s: %s %d of %d entries\n", sale, pass, done, total)
		}
	}
}

// screenful is the most sales for which a command prints a line each.
const screenful = 20

// printTransferred only counts the sales if a line for each would fill the screen.
func printTransferred(out io.Writer, result string, sales []backup.Sale) error {
	if len(sales) <= screenful {
		return printBackedUp(out, result, sales)
	}
	var entries int64
	for _, s := range sales {
		entries += s.Head.Position
	}
	_, err := fmt.Fprintf(out, "%d sales %s, with %d entries. \"ticketd restore --check\" lists those in a file.\n", len(sales), result, entries)
	return err
}

func printBackedUp(out io.Writer, result string, sales []backup.Sale) error {
	for _, s := range sales {
		content := fmt.Sprintf("entries %d", s.Head.Position)
		if s.Archived {
			content = "archived, so only its name and number"
		} else if s.Deleted {
			content = "deleted, so only its number"
		}
		if _, err := fmt.Fprintf(out, "%s: %s (number %08d, %s)\n", s.Name, result, s.Number, content); err != nil {
			return err
		}
	}
	return nil
}
