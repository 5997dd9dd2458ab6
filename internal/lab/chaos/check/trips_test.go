package check

import (
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

func TestTrips(t *testing.T) {
	type valid = map[string][]string
	told, givenUp := [2]string{"1", "2"}, &history.Loss{From: 10, At: 20, Accepted: true}
	for name, tc := range map[string]struct {
		trip  history.Trip
		valid valid
		loss  *history.Loss
		want  []Rule
	}{
		"as told":                  {history.Trip{Orders: told}, valid{"out": {"1"}, "back": {"2"}}, nil, nil},
		"refused":                  {history.Trip{}, nil, nil, nil},
		"refused, yet confirmed":   {history.Trip{}, valid{"out": {"1"}, "back": {"2"}}, nil, []Rule{OrderUnasked}},
		"half confirmed":           {history.Trip{Unanswered: true}, valid{"out": {"1"}}, nil, []Rule{NotOneTicket}},
		"both tickets":             {history.Trip{Orders: told, Unanswered: true}, valid{"out": {"1", "3"}, "back": {"2"}}, nil, []Rule{NotOneTicket}},
		"neither ticket":           {history.Trip{Orders: told, Unanswered: true}, valid{"back": {"2"}}, nil, []Rule{NotOneTicket}},
		"exchanged, and not told":  {history.Trip{Orders: told, Unanswered: true}, valid{"out": {"3"}, "back": {"2"}}, nil, nil},
		"exchanged, though denied": {history.Trip{Orders: told}, valid{"out": {"3"}, "back": {"2"}}, nil, []Rule{NotOneTicket}},
		"lost":                     {history.Trip{Orders: told, Ended: 5}, nil, givenUp, []Rule{NotOneTicket}},
		"given up":                 {history.Trip{Orders: told, Ended: 15}, nil, givenUp, nil},
	} {
		tc.trip.Passengers = [2]string{"out", "back"}
		t.Run(name, func(t *testing.T) {
			wantRules(t, &history.History{Trips: []history.Trip{tc.trip}, Closing: &history.Closing{Valid: tc.valid}, Loss: tc.loss}, tc.want...)
		})
	}
}
