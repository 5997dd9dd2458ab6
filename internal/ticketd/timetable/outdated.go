package timetable

import (
	"context"
	"slices"

	"github.com/ticketlock/ticketlock/internal/ticketd/apiclient"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// pauseOutdated looks at the sales whose orders kept them from being changed, and
// pauses those that would go on selling a journey which their train no longer makes.
func (r *Report) pauseOutdated(ctx context.Context, server apiclient.Client, sales []Sale, unchangeable map[string]bool) error {
	for _, wanted := range sales {
		if !unchangeable[wanted.Name] {
			continue
		}
		s, err := server.Summary(ctx, wanted.Name)
		if err != nil {
			return err
		}
		if s.Status == sale.StatusClosed || s.Status == sale.StatusCancelled || honours(wanted.Stops, s.Definition.Stops) {
			continue
		}
		if _, err := server.ChangeSale(ctx, s.Name, "pause"); err != nil {
			return err
		}
		r.Outdated = append(r.Outdated, s.Name)
	}
	return nil
}

// honours reports whether a train makes every journey that a sale offers, at the sale's times.
func honours(train, offered []sale.Stop) bool {
	for i, stop := range offered {
		boards, alights := i < len(offered)-1 && !stop.NoPickup, i > 0 && !stop.NoDropOff
		if !boards && !alights {
			continue
		}
		at := slices.IndexFunc(train, func(call sale.Stop) bool {
			return call.Name == stop.Name &&
				(!boards || !call.NoPickup && call.Depart == stop.Depart) &&
				(!alights || !call.NoDropOff && call.Arrive == stop.Arrive)
		})
		if at < 0 {
			return false
		}
		train = train[at+1:]
	}
	return true
}
