package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/gtfs"
	"github.com/ticketlock/ticketlock/internal/ticketd/timetable"
)

// A timetableRun is one run of ticketd timetable apply.
type timetableRun struct {
	server        remote
	fromFlag      string
	days          int
	check, asJSON bool

	table *timetable.Timetable
	from  gtfs.Date
	total int
}

func timetableCommand() *cobra.Command {
	var r timetableRun
	apply := &cobra.Command{
		Use:   "apply PLAN",
		Short: "Create a sale for each train and date of a GTFS feed, or change it to match",
		Long: "Create a sale for each train and date of a GTFS feed, or change it to match.\n\n" +
			"It is safe to run daily and to interrupt. It never refills a train, and never removes one:\n" +
			"a train that the feed has dropped is paused, as is one whose sale cannot take its new stops.",
		Example: "  ticketd timetable apply plan.yaml --check\n  ticketd timetable apply plan.yaml --from 2027-01-15 --days 15",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return r.run(cmd, args[0]) },
	}
	flags := apply.Flags()
	r.server.addFlags(flags)
	flags.StringVar(&r.fromFlag, "from", "", "the first service `date` (default: today, in the feed's time zone)")
	flags.IntVar(&r.days, "days", 0, "how many dates (default: the plan's days)")
	flags.BoolVar(&r.check, "check", false, "only check the plan and the feed, with no server")
	flags.BoolVar(&r.asJSON, "json", false, "with --check, print each sale as a line of JSON")
	return groupCommand("timetable", "Put a railway's timetable on sale", apply)
}

func (r *timetableRun) run(cmd *cobra.Command, plan string) (err error) {
	if r.asJSON && !r.check {
		return errors.New("--json needs --check")
	}
	if r.table, err = timetable.Load(plan); err != nil {
		return err
	}
	if err := r.chooseDates(cmd); err != nil {
		return err
	}
	if r.check {
		return r.runCheck(cmd)
	}
	return r.apply(cmd)
}

func (r *timetableRun) chooseDates(cmd *cobra.Command) (err error) {
	feed := r.table.Feed
	if r.from = gtfs.DateOf(time.Now().In(feed.Zone)); cmd.Flags().Changed("from") {
		if r.from, err = gtfs.ParseDate(r.fromFlag); err != nil {
			return fmt.Errorf("--from: %w", err)
		}
	}
	if days := r.table.Plan.Days; days != nil && !cmd.Flags().Changed("days") {
		r.days = *days
	}
	if r.days < 1 || r.days > timetable.MaxDays {
		return fmt.Errorf("give days in the plan, or --days, from 1 to %d", timetable.MaxDays)
	}
	for day := range gtfs.Date(r.days) {
		r.total += r.table.Count(r.from + day)
	}
	if r.total == 0 {
		return fmt.Errorf("no train runs %s; the feed's calendar is from %v to %v", r.span(), feed.First, feed.Last)
	}
	if r.last() > feed.Last {
		fmt.Fprintf(cmd.ErrOrStderr(), "The feed's calendar ends on %v, so later dates have no trains.\n", feed.Last)
	}
	return nil
}

func (r *timetableRun) last() gtfs.Date { return r.from + gtfs.Date(r.days-1) }

func (r *timetableRun) span() string { return fmt.Sprintf("from %v to %v", r.from, r.last()) }

func (r *timetableRun) runCheck(cmd *cobra.Command) error {
	var refused []string
	out := cmd.OutOrStdout()
	lines := json.NewEncoder(out)
	lines.SetEscapeHTML(false)
	for s := range r.table.Sales(r.from, r.days) {
		if s.Err != nil {
			refused = append(refused, s.Name+": "+s.Err.Error())
		} else if r.asJSON {
			if err := lines.Encode(s); err != nil {
				return err
			}
		}
	}
	if r.asJSON {
		out = cmd.ErrOrStderr()
	}
	printEach(out, "cannot be sold", refused)
	fmt.Fprintf(out, "%d sales %s are ready to apply\n", r.total-len(refused), r.span())
	return r.refusedError(refused)
}

func (r *timetableRun) apply(cmd *cobra.Command) error {
	client, err := r.server.client(access.Admin)
	if err != nil {
		return err
	}
	shown := time.Now()
	report, err := r.table.Apply(cmd.Context(), client, r.from, r.days, func(done int) {
		if time.Since(shown) >= time.Second {
			shown = time.Now()
			fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d sales\n", done, r.total)
		}
	})
	out := cmd.OutOrStdout()
	printEach(out, "changed", report.Changed)
	printEach(out, "refused", report.Refused)
	printEach(out, "sells stops or times that its train no longer has, so paused", report.Outdated)
	printEach(out, "not in this timetable, so paused", report.Dropped)
	printEach(out, "not in this timetable, and unreadable", report.Unreadable)
	printEach(out, "in this timetable, but paused", report.Paused)
	fmt.Fprintf(out, "%d sales %s: %d created, %d changed, %d unchanged, %d refused\n",
		r.total, r.span(), report.Created, len(report.Changed), report.Unchanged, len(report.Refused))
	if err != nil {
		return fmt.Errorf("stopped after %d sales; it is safe to run this again: %w", report.Done(), err)
	}
	return r.refusedError(report.Refused)
}

func (r *timetableRun) refusedError(refused []string) error {
	if len(refused) == 0 {
		return nil
	}
	return fmt.Errorf("%d of the %d sales cannot be as the timetable has them", len(refused), r.total)
}

func printEach(out io.Writer, label string, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(out, "%s: %s\n", label, line)
	}
}
