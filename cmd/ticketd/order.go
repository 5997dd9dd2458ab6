package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func orderCommand() *cobra.Command {
	show := reportCommand(&cobra.Command{Use: "show NUMBER", Short: "Show an order and its tickets", Args: cobra.ExactArgs(1)}, access.Reader,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Order, error) {
			return client.Order(cmd.Context(), args[0])
		}, printOrder)
	refund := reportCommand(&cobra.Command{
		Use: "refund NUMBER [TICKET...]", Short: "Return a confirmed order's tickets to the stock: those named, or all", Args: cobra.MinimumNArgs(1),
	}, access.Shop, func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Order, error) {
		return client.Refund(cmd.Context(), args[0], args[1:])
	}, printOrder)
	return groupCommand("order", "Find, show and change orders and their tickets",
		findOrdersCommand(), show, changeOrderCommand("confirm", "Turn a hold into a sale"), changeOrderCommand("cancel", "End a hold or a wait"), refund,
		confirmAllCommand(), exchangeCommand(), checkInCommand())
}

// changeOrderCommand calls the route of an order that has the command's name.
func changeOrderCommand(action, short string) *cobra.Command {
	return reportCommand(&cobra.Command{Use: action + " NUMBER", Short: short, Args: cobra.ExactArgs(1)}, access.Shop,
		func(cmd *cobra.Command, client apiclient.Client, args []string) (sale.Order, error) {
			return client.ChangeOrder(cmd.Context(), args[0], action)
		}, printOrder)
}

func printOrder(out io.Writer, o sale.Order) {
	var journey string
	if o.From != "" {
		journey = o.From + " to " + o.To
	}
	when := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	printFacts(out, [][2]string{
		{"Order", o.Number}, {"Sale", o.Sale}, {"State", string(o.State)}, {"Buyer", o.Buyer}, {"Journey", journey},
		{"Departs", when(o.DepartsAt)}, {"Arrives", when(o.ArrivesAt)},
		{"Tickets", fmt.Sprintf("%d in %s", o.Quantity, o.Class)}, {"Placed", when(&o.CreatedAt)}, {"Expires", when(o.ExpiresAt)},
		{"Reference", o.Reference}, {"Replaces", o.Replaces}, {"Reason", o.Reason},
	})
	if len(o.Tickets) > 0 {
		fmt.Fprintln(out, "\nTICKET\tSTATE\tCAR AND SEAT")
	}
	for _, t := range o.Tickets {
		place := strings.TrimSpace(t.Car + " " + t.Seat + "  " + strings.Join(ticketNotes(t), ", "))
		fmt.Fprintf(out, "%s\t%s\t%s\n", t.ID, o.StateOf(t), place)
	}
}
