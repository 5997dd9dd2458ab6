package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/lab/chaos"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
)

func newChaos() *cobra.Command {
	var config chaos.Config
	var jsonPath string
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Run locks and sales under random faults, and check what happened",
		Long: `Chaos kills, freezes and cuts off clients and servers while locks are taken and
tickets are sold, and has independent checkers judge the history. A failure
saves that history, names the seed, and exits with status 1.`,
		Example: `  ticketlab chaos --duration 45m
  ticketlab chaos --seed 7 --scenario zookeeper --fault leader-kill,black-hole
  ticketlab chaos --scenario redis --plant late-loss`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !cmd.Flags().Changed("seed") {
				config.Seed = uint64(rand.Uint32())
			}
			config.Progress = cmd.ErrOrStderr()
			if config.Ticketlab, err = os.Executable(); err != nil {
				return err
			}
			if err := checkWritable(jsonPath, filepath.Join(config.Evidence, "history.jsonl")); err != nil {
				return err
			}
			report, err := chaos.Run(cmd.Context(), config)
			if report == nil {
				return err
			}
			return errors.Join(err, report.WriteTable(cmd.OutOrStdout()), save(config.Progress, jsonPath, report.WriteJSON))
		},
	}
	flags := cmd.Flags()
	flags.Uint64Var(&config.Seed, "seed", 0, "the `number` that fixes the faults (default: a random one)")
	flags.DurationVar(&config.Duration, "duration", 2*time.Minute, "for how long to inject faults")
	flags.StringSliceVar(&config.Scenarios, "scenario", nil, "run only these `names`, out of "+strings.Join(chaos.Scenarios(), ", "))
	flags.StringSliceVar(&config.Faults, "fault", nil, "inject only these `kinds`, as the report names them")
	flags.StringVar((*string)(&config.Bug), "plant", "", fmt.Sprint("plant a `bug` for the checkers to catch, one of ", plant.Bugs()))
	flags.StringVar(&config.Ticketd, "ticketd", "", "run this `program` as ticketd (default: the one beside ticketlab)")
	flags.StringVar(&config.Evidence, "evidence", ".", "save the history of a failure under this `directory`")
	flags.StringVar(&jsonPath, "json", "", "write the figures to `FILE`")
	return cmd
}

// newChaosActor is how a campaign runs each of its clients as a process of its own.
func newChaosActor() *cobra.Command {
	return &cobra.Command{
		Use:    chaos.ActorCommand + " ROLE",
		Short:  "Play one process of a fault campaign",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return chaos.Act(cmd.Context(), args[0]) },
	}
}
