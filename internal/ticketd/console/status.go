package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// A concern is something that needs an operator.
type concern struct {
	Title, Detail, Remedy string
	Halts                 bool   // nothing is sold meanwhile
	SaleAhead             string // a sale whose clock can be reset
	Link                  string
}

func concernsOf(t office.Trouble) (concerns []concern) {
	if t.Loss != nil {
		concerns = append(concerns, concern{
			Title: "The store has lost history", Detail: t.Loss.Error(), Halts: true,
			Remedy: "Bring the data back, or give those orders up with ticketd accept-loss.",
		})
	}
	if t.ClockSkew != 0 {
		direction := map[bool]string{true: "ahead of", false: "behind"}[t.ClockSkew > 0]
		concerns = append(concerns, concern{
			Title: "A clock is wrong", Detail: fmt.Sprintf("this replica's clock is %v %s the store's", t.ClockSkew.Abs().Round(time.Second), direction), Halts: true,
			Remedy: "Set whichever clock is wrong. Selling resumes by itself.",
		})
	}
	if t.FailoverRisk != "" {
		concerns = append(concerns, concern{
			Title: "A failover could lose orders unnoticed", Detail: t.FailoverRisk, Halts: true,
			Remedy: "Make the data directory writable, or the standby synchronous.",
		})
	}
	if t.SaleAhead != "" {
		concerns = append(concerns, concern{
			Title: "A sale is in the future", Detail: "a wrong clock has left " + t.SaleAhead + " ahead, so it closes early and its holds last too long",
			Remedy: "Set the machine's clock first.", SaleAhead: t.SaleAhead,
		})
	}
	if t.WitnessUnsaved {
		concerns = append(concerns, concern{
			Title: "The witness cannot be saved", Detail: "after a restart, this replica might not notice lost orders",
			Remedy: "Free the disk, or mend the permissions of the data directory.",
		})
	}
	if t.LockServerAway {
		concerns = append(concerns, concern{
			Title: "The lock server is away", Detail: "replicas cannot take turns, so a rush is slower; no seat can be sold twice",
			Remedy: "Bring it back. The replica's log has the cause.",
		})
	}
	return concerns
}

type statusPage struct {
	frame
	List []concern
}

// status adds what takes a question to the store, and works when that has no answer.
func (c *Console) status(ctx context.Context, f frame, _ struct{}) (statusPage, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*briefWait)
	defer cancel()
	var unreadable index.Page
	err := c.Office.Ready(ctx)
	if err == nil {
		unreadable, _ = c.Office.List(ctx, index.Filter{Status: index.StatusUnavailable, Limit: 1}, false) // an index that is still loading is no concern
	}
	list := concernsOf(c.Office.Trouble())
	if err != nil && !slices.ContainsFunc(list, func(c concern) bool { return c.Halts }) {
		list = slices.Insert(list, 0, concern{
			Title: "The store is not serving", Detail: explain(err).Text, Halts: true,
			Remedy: "Look at the store and the network. Selling resumes by itself.",
		})
	}
	if n := unreadable.Totals.Sales; n > 0 {
		list = append(list, concern{
			Title: plural(n, "sale") + " cannot be read", Detail: "a ledger is damaged or of a later release, or a restore or an import has not finished",
			Remedy: "Each sale's page names its cause.", Link: Root + "sales?status=unavailable",
		})
	}
	f.Every, f.Concerns = 2000, len(list)
	return statusPage{f.titled("Status"), list}, nil
}
