package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
)

func searchCommand() *cobra.Command {
	var alsoFrom, alsoTo []string
	cmd := reportCommand(&cobra.Command{
		Use: "search FROM TO [DATE]", Short: "Find the trains between two stations, and their seats left", Args: cobra.RangeArgs(2, 3),
		Long:    "Find the trains that leave FROM for TO on a local date. The default is today at FROM.",
		Example: "  ticketd search 北京南 上海虹桥 2027-01-15 --also-to 上海",
	}, access.Reader, func(cmd *cobra.Command, client apiclient.Client, args []string) (httpapi.Journeys, error) {
		return client.Search(cmd.Context(), slices.Concat(args[:1], alsoFrom), slices.Concat(args[1:2], alsoTo), args[2:]...)
	}, printJourneys)
	cmd.Flags().StringArrayVar(&alsoFrom, "also-from", nil, "another `station` to leave from; may be repeated")
	cmd.Flags().StringArrayVar(&alsoTo, "also-to", nil, "another `station` to go to; may be repeated")
	return cmd
}

func printJourneys(out io.Writer, found httpapi.Journeys) {
	if len(found.Journeys) == 0 {
		fmt.Fprintf(out, "No train makes that journey on %s.\n", found.Date)
		return
	}
	fmt.Fprintf(out, "Trains on %s:\n", found.Date)
	fmt.Fprintln(out, "DEPARTS\tARRIVES\tTRAIN\tSTATUS\tSALE\tJOURNEY AND SEATS LEFT")
	for _, j := range found.Journeys {
		var seats []string
		for _, class := range j.Classes {
			seats = append(seats, fmt.Sprint(class.Name, " ", class.Available))
		}
		arrives := j.ArrivesAt.Format("15:04")
		if day := j.ArrivesAt.Format(time.DateOnly); day != j.DepartsAt.Format(time.DateOnly) {
			arrives += " on " + day
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\t%s – %s: %s\n", j.DepartsAt.Format("15:04"), arrives, j.Train, j.Status, j.Sale, j.From, j.To, strings.Join(seats, ", "))
	}
}

// A saleList is printed as a table with totals, or as a JSON array.
type saleList httpapi.SalePage

func (l saleList) MarshalJSON() ([]byte, error) { return json.Marshal(l.Sales) }

func listCommand() *cobra.Command {
	cmd := reportCommand(&cobra.Command{
		Use: "ls [WORD...]", Short: "List the sales, or those with these words in their name, title or train",
		Example: "  ticketd sale ls --date 2027-01-15 --status paused",
	}, access.Reader, func(cmd *cobra.Command, client apiclient.Client, words []string) (saleList, error) {
		query := url.Values{}
		for _, name := range []string{"date", "train", "status", "archived", "counts", "limit", "after", "before"} {
			if flag := cmd.Flag(name); flag.Changed {
				query.Set(name, flag.Value.String())
			}
		}
		if len(words) > 0 {
			query.Set("text", strings.Join(words, " "))
		}
		page, err := client.ListSales(cmd.Context(), query)
		return saleList(page), err
	}, printSales)
	flags := cmd.Flags()
	flags.String("date", "", "only sales of this service `date`")
	flags.String("train", "", "only sales of the train with this `name`")
	flags.String("status", "", "only sales with this `status`: scheduled, open, paused, closed, cancelled, archived or unavailable")
	flags.Bool("archived", false, "list archived sales too")
	flags.Bool("counts", true, "count each sale's tickets; --counts=false is quicker for thousands")
	flags.Int("limit", 0, "list one page of so many sales, up to 1000 (default: all)")
	flags.String("after", "", "list the sales that follow this `name`")
	flags.String("before", "", "list the sales that precede this `name`")
	return cmd
}

// Names come last in the table, since wide characters would bend a column.
func printSales(out io.Writer, list saleList) {
	fmt.Fprintln(out, "NUMBER\tSTATUS\tDATE\tORDERS\tAVAILABLE\tCAPACITY\tNAME")
	for _, s := range list.Sales {
		counts, available, capacity := "-\t-", 0, 0
		for _, class := range s.Availability {
			available, capacity = available+class.Available, capacity+class.Capacity
			counts = fmt.Sprintf("%d\t%d", available, capacity)
		}
		if s.Restoring {
			s.Name += " (restoring)"
		}
		fmt.Fprintf(out, "%08d\t%s\t%s\t%d\t%s\t%s\n", s.Number, s.Status, cmp.Or(s.Date, "-"), s.Orders, counts, s.Name)
	}
	fmt.Fprintf(out, "\nSales: %d", list.Totals.Sales)
	for _, status := range slices.Sorted(maps.Keys(list.Totals.ByStatus)) {
		fmt.Fprintf(out, ", %d %s", list.Totals.ByStatus[status], status)
	}
	fmt.Fprintf(out, ". Orders: %d.\n", list.Totals.Orders)
	if list.Previous != "" {
		fmt.Fprintln(out, "Previous page: --before", list.Previous)
	}
	if list.Next != "" {
		fmt.Fprintln(out, "Next page: --after", list.Next)
	}
}
