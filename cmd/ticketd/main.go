// Command ticketd sells tickets over HTTP, and manages the sales of a running service.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)                   // a second signal ends the process at once
	redisconn.LogTo(slog.New(slog.DiscardHandler)) // commands report their own errors
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "ticketd",
		Short: "Sell tickets from any number of replicas, and never one twice",
		Long: "Sell tickets from any number of replicas, and never one twice.\n\n" +
			"Try: ticketd serve --demo",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddCommand(serveCommand(), searchCommand(), saleCommand(), orderCommand(), timetableCommand(), exportCommand(), auditCommand(), backupCommand(), restoreCommand(), acceptLossCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "ticketd:", err)
		return 1
	}
	return 0
}

const environmentKey = "environment"

// fromEnvironment lets TICKETD_NAME stand in for each flag defined so far.
func fromEnvironment(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "TICKETD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Annotations = map[string][]string{environmentKey: {variable}}
		flag.Usage += " [$" + variable + "]"
	})
}

// readEnvironment leaves Changed as it is, so that it tells which flags were typed.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, variable := range flag.Annotations[environmentKey] {
			if value := os.Getenv(variable); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
				err = fmt.Errorf("%s: %q is not a valid %s", variable, value, flag.Value.Type())
			}
		}
	})
	return err
}
