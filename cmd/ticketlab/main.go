// Ticketlab runs the experiments behind ticketlock's claims, on real servers
// that it starts on this machine.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ticketlab:", err)
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "ticketlab",
		Short: "Show how weaker designs oversell, and measure and break ours",
		Long: `ticketlab starts real servers on loopback, runs an experiment on them, and
removes them. It needs Debian's packages of those servers, and names any that is missing.`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newLadder(),
		newBench(),
		newTimings(),
		newColdStart(),
		newSoak(),
		newCluster(),
		newShop(),
		newChaos(),
		newCutoff(),
		newChaosActor(),
	)
	return root
}
