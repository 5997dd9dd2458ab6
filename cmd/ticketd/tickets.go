package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func exchangeCommand() *cobra.Command {
	var request httpapi.ExchangeRequest
	cmd := reportCommand(&cobra.Command{
		Use: "exchange NUMBER [TICKET...]", Short: "Turn a confirmed order's tickets into others: those named, or all", Args: cobra.MinimumNArgs(1),
		PreRunE: refuseEmptyFlags,
	}, access.Shop, func(cmd *cobra.Command, client apiclient.Client, args []string) (_ sale.Order, err error) {
		request.Tickets = args[1:]
		if request.Seats, err = seatsOf(cmd); err != nil {
			return sale.Order{}, err
		}
		return client.Exchange(cmd.Context(), args[0], request)
	}, printOrder)
	flags := cmd.Flags()
	flags.StringVar(&request.Sale, "sale", "", "the new order's `sale`; whatever is left out is as in the old order")
	flags.StringVar(&request.Class, "class", "", "its `class`")
	flags.StringVar(&request.From, "from", "", "the `stop` at which it begins")
	flags.StringVar(&request.To, "to", "", "the `stop` at which it ends")
	flags.StringArray("seat", nil, "a `CAR/SEAT` that it must have, once for each ticket")
	flags.StringVar(&request.Order, "order", "", "the `number` of a held order to take, in place of all these")
	return cmd
}

// refuseEmptyFlags keeps an unset shell variable from passing for a flag that was left out.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"sale", "class", "from", "to", "order", "car"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	return nil
}

// seatsOf reads the flag --seat. A car's name may have a slash, and a seat's has none.
func seatsOf(cmd *cobra.Command) (seats []sale.Seat, err error) {
	names, err := cmd.Flags().GetStringArray("seat")
	if err == nil && len(names) == 0 && cmd.Flags().Changed("seat") {
		names = []string{""} // pflag drops a lone empty value
	}
	for _, name := range names {
		slash := strings.LastIndex(name, "/")
		if slash < 0 {
			return nil, fmt.Errorf("--seat %q is not a car and a seat, such as 3/12F", name)
		}
		seats = append(seats, sale.Seat{Car: name[:slash], Seat: name[slash+1:]})
	}
	return seats, err
}

func confirmAllCommand() *cobra.Command {
	return reportCommand(&cobra.Command{Use: "confirm-all NUMBER...", Short: "Confirm several orders, all or none", Args: cobra.MinimumNArgs(1)}, access.Shop,
		func(cmd *cobra.Command, client apiclient.Client, args []string) ([]sale.Order, error) {
			return client.ConfirmAll(cmd.Context(), args)
		}, printOrders)
}

func checkInCommand() *cobra.Command {
	return reportCommand(&cobra.Command{Use: "check-in TICKET", Short: "Mark a ticket as used, once", Args: cobra.ExactArgs(1)}, access.Shop,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Ticket, error) {
			return client.CheckIn(cmd.Context(), args[0])
		}, func(out io.Writer, t sale.Ticket) { printTickets(out, []sale.Ticket{t}) })
}

func findOrdersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ls SALE", Short: "List a sale's orders, or find some", Args: cobra.ExactArgs(1)}
	query := queryFlags(cmd, map[string]string{
		"buyer": "only this buyer's `id`", "passenger": "only those with this passenger's `id`",
		"reference": "only those with this `reference`", "state": "only those in this `state`",
	})
	return reportCommand(cmd, access.Reader, func(cmd *cobra.Command, client apiclient.Client, args []string) ([]sale.Order, error) {
		return client.Orders(cmd.Context(), args[0], query())
	}, printOrders)
}

func manifestCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "manifest SALE", Short: "List the valid tickets, for a conductor", Args: cobra.ExactArgs(1)}
	query := queryFlags(cmd, map[string]string{
		"car": "only those in this `car`", "from": "only those that travel after this `stop`", "to": "only those that travel before this `stop`",
	})
	return reportCommand(cmd, access.Reader, func(cmd *cobra.Command, client apiclient.Client, args []string) ([]sale.Ticket, error) {
		return client.Manifest(cmd.Context(), args[0], query())
	}, printTickets)
}

// queryFlags adds a flag for each of a route's parameters. query returns those that were given.
func queryFlags(cmd *cobra.Command, usages map[string]string) (query func() url.Values) {
	for name, usage := range usages {
		cmd.Flags().String(name, "", usage)
	}
	return func() url.Values {
		values := url.Values{}
		for name := range usages {
			if flag := cmd.Flags().Lookup(name); flag.Changed {
				values.Set(name, flag.Value.String())
			}
		}
		return values
	}
}

func withdrawCommand() *cobra.Command {
	return seatsCommand("withdraw", "Block seats although they are sold, and move their travellers", apiclient.Client.Withdraw,
		func(out io.Writer, r sale.Reseating) {
			fmt.Fprintf(out, "Tickets moved: %d\n", len(r.Moved))
			printTickets(out, r.Moved)
			fmt.Fprintf(out, "Tickets with no other seat: %d\n", len(r.Unplaced))
			printTickets(out, r.Unplaced)
		})
}

func unblockCommand() *cobra.Command {
	return seatsCommand("unblock", "Put blocked or withdrawn seats back on sale", apiclient.Client.Unblock, printSummary)
}

// seatsCommand returns a command whose flags select seats of a sale.
func seatsCommand[T any](use, short string, call func(apiclient.Client, context.Context, string, sale.Selection) (T, error), tabulate func(io.Writer, T)) *cobra.Command {
	var selection sale.Selection
	cmd := reportCommand(&cobra.Command{Use: use + " SALE", Short: short, Args: cobra.ExactArgs(1), PreRunE: refuseEmptyFlags}, access.Admin,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (result T, err error) {
			if selection.Seats, err = seatsOf(cmd); err != nil {
				return result, err
			}
			return call(client, cmd.Context(), args[0], selection)
		}, tabulate)
	cmd.Flags().StringVar(&selection.Car, "car", "", "every seat of this `car`")
	cmd.Flags().StringArray("seat", nil, "one `CAR/SEAT`, in place of --car; may be repeated")
	cmd.Flags().StringVar(&selection.Class, "class", "", "the seats' `class`, if the sale has several")
	return cmd
}

func cancelSaleCommand() *cobra.Command {
	var reason string
	cmd := reportCommand(&cobra.Command{Use: "cancel SALE --reason TEXT", Short: "Call a sale off for good, and end or refund its orders", Args: cobra.ExactArgs(1)}, access.Admin,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Summary, error) {
			return client.CancelSale(cmd.Context(), args[0], reason)
		}, func(out io.Writer, s sale.Summary) { fmt.Fprintf(out, "%s: %s (%s)\n", s.Name, s.Status, s.Reason) })
	cmd.Flags().StringVar(&reason, "reason", "", "the `text` that the sale and its orders will show")
	return cmd
}

func printOrders(out io.Writer, orders []sale.Order) {
	fmt.Fprintln(out, "ORDER\tSTATE\tTICKETS\tSALE AND BUYER")
	for _, o := range orders {
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\n", o.Number, o.State, o.Quantity, strings.TrimSpace(o.Sale+" "+o.Buyer))
	}
}

func printTickets(out io.Writer, tickets []sale.Ticket) {
	if len(tickets) > 0 {
		fmt.Fprintln(out, "TICKET\tCAR AND SEAT\tDETAILS")
	}
	for _, t := range tickets {
		details := ticketNotes(t)
		if t.From != "" {
			details = append(details, t.From+" to "+t.To)
		}
		fmt.Fprintf(out, "%s\t%s\t%s\n", t.ID, strings.TrimSpace(t.Car+" "+t.Seat), strings.Join(details, ", "))
	}
}

// ticketNotes lists what only some tickets have.
func ticketNotes(t sale.Ticket) (notes []string) {
	if t.Passenger != "" {
		notes = append(notes, "passenger "+t.Passenger)
	}
	if t.UsedAt != nil {
		notes = append(notes, "used "+t.UsedAt.Format(time.RFC3339))
	}
	if t.ExchangedFor != "" {
		notes = append(notes, "exchanged for "+t.ExchangedFor)
	}
	if t.Withdrawn {
		notes = append(notes, "seat withdrawn")
	}
	return notes
}
