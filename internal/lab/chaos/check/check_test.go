package check

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

func wantRules(t *testing.T, h *history.History, want ...Rule) {
	t.Helper()
	verdict := Judge(h)
	var got []Rule
	for _, v := range verdict.Violations {
		got = append(got, v.Rule)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(slices.Compact(got), want) {
		t.Errorf("found %v, want %v", verdict.Violations, want)
	}
}

// hold is a share of a semaphore of three.
func hold(weight, token int64, granted, sure history.Time) history.Hold {
	return history.Hold{ID: fmt.Sprint(token), Weight: weight, Capacity: 3, Token: token, Granted: granted, Sure: sure}
}

func TestHolds(t *testing.T) {
	thawed := hold(3, 1, 10, 20)
	thawed.Seen = 35
	for name, tc := range map[string]struct {
		holds []history.Hold
		want  []Rule
	}{
		"in turn":                  {[]history.Hold{hold(3, 1, 10, 20), hold(3, 2, 21, 30)}, nil},
		"overlapping":              {[]history.Hold{hold(3, 1, 10, 22), hold(3, 2, 21, 30)}, []Rule{TwoHolders}},
		"seen once, inside":        {[]history.Hold{hold(3, 1, 10, 30), hold(1, 2, 21, 21)}, []Rule{TwoHolders}},
		"just thawed":              {[]history.Hold{thawed, hold(3, 2, 30, 40)}, nil},
		"asleep through its grant": {[]history.Hold{hold(3, 2, 10, 30), hold(3, 1, 20, 0)}, nil},
		"sharing in any order":     {[]history.Hold{hold(2, 2, 10, 30), hold(1, 1, 20, 40)}, nil},
		"one too many":             {[]history.Hold{hold(2, 1, 10, 30), hold(1, 2, 11, 30), hold(1, 3, 12, 30)}, []Rule{TwoHolders}},
		"token repeated":           {[]history.Hold{hold(3, 1, 10, 20), hold(1, 1, 21, 30)}, []Rule{TokenFell}},
		"token below a sharer's":   {[]history.Hold{hold(1, 3, 10, 20), hold(1, 1, 11, 20), hold(3, 2, 21, 30)}, []Rule{TokenFell}},
	} {
		t.Run(name, func(t *testing.T) { wantRules(t, &history.History{Holds: tc.holds}, tc.want...) })
	}
}

func TestWipeExcusesOnlyWhatFollowsIt(t *testing.T) {
	h := &history.History{
		Faults: []history.Fault{{Wipe: true, Began: 100}},
		Holds:  []history.Hold{hold(3, 5, 90, 130), hold(3, 6, 110, 140)},
	}
	if v := Judge(h); v.WipeOverlap != 20 || v.Violations != nil {
		t.Errorf("verdict = %+v, want only an overlap of 20", v)
	}
	h.Holds = append(h.Holds, hold(3, 4, 80, 95))
	wantRules(t, h, TwoHolders)
}

func TestFence(t *testing.T) {
	read := func(token, value int64) history.Access {
		return history.Access{Token: token, Value: value, Returned: 1}
	}
	write := func(token, value int64) history.Access {
		return history.Access{Write: true, Token: token, Value: value, Returned: 1}
	}
	refused := history.Access{Write: true, Token: 1, Value: 1, Stale: true, Returned: 1}
	unknown := history.Access{Write: true, Token: 1, Value: 1}
	for name, tc := range map[string]struct {
		accesses []history.Access
		want     []Rule
	}{
		"stale write refused":  {[]history.Access{read(1, 0), read(2, 0), refused, write(2, 1)}, nil},
		"stale write accepted": {[]history.Access{read(1, 0), read(2, 0), write(1, 1)}, []Rule{FenceBreached}},
		"refused for nothing":  {[]history.Access{read(1, 0), refused}, []Rule{FenceBreached}},
		"one token for two":    {[]history.Access{read(1, 0), read(1, 0), write(1, 1), write(1, 1)}, []Rule{FenceBreached}},
		"unknown write landed": {[]history.Access{read(1, 0), unknown, read(2, 1)}, nil},
		"unknown write lost":   {[]history.Access{read(1, 0), unknown, read(2, 0)}, nil},
		"went back":            {[]history.Access{read(1, 0), write(1, 1), read(2, 0)}, []Rule{FenceBreached}},
	} {
		for i := range tc.accesses { // one after the other
			a := &tc.accesses[i]
			a.Called = history.Time(2*i + 1)
			a.Returned *= a.Called + 1
		}
		t.Run(name, func(t *testing.T) { wantRules(t, &history.History{Accesses: tc.accesses}, tc.want...) })
	}
}

func TestUnmetGoals(t *testing.T) {
	wantRules(t, &history.History{Waits: []history.Wait{{Goal: history.Granting, Unmet: "x"}}}, NoProgress)
	wantRules(t, &history.History{Waits: []history.Wait{{Goal: history.Vacant, Unmet: "x"}}}, LeftBehind)
	wantRules(t, &history.History{Waits: []history.Wait{{Goal: history.Refusing, Unmet: "x"}}}, NotRefused)
}

// soundSale has one seat. Ann buys, confirms and refunds it, and then Bob holds it.
func soundSale() *history.History {
	order := func(key, state string) *history.Order {
		return &history.Order{Number: "#" + key, Key: key, State: state, Class: "c", To: 1, Quantity: 1, Seats: []string{"1A"}}
	}
	call := func(second int, verb history.Verb, o *history.Order) history.Call {
		at := time.Duration(second) * time.Second
		return history.Call{Replica: "r", Verb: verb, Key: o.Key, Sent: at, Answered: at + 1, Status: 200, Order: o}
	}
	return &history.History{
		Calls: []history.Call{
			call(1, history.Buy, order("ann", "held")),
			call(2, history.Confirm, order("ann", "confirmed")),
			call(10, history.Refund, order("ann", "refunded")),
			call(11, history.Buy, order("bob", "held")),
		},
		Closing: &history.Closing{
			Stock: map[string]int{"c": 2}, Hold: 3 * time.Second,
			Orders: []history.Order{*order("ann", "refunded"), *order("bob", "held")},
			Counts: []history.Count{{Class: "c", Leg: 0, Available: 1}, {Class: "c", Leg: 1, Available: 2}},
		},
	}
}

func TestSale(t *testing.T) {
	lose := func(h *history.History, from, at history.Time, accepted bool) {
		h.Loss = &history.Loss{From: from * time.Second, At: at * time.Second, Resolved: time.Hour, Accepted: accepted}
	}
	loseBob := func(h *history.History) { h.Closing.Orders, h.Closing.Counts = h.Closing.Orders[:1], nil }
	answerBob := func(h *history.History, status int) { h.Calls[3].Status, h.Calls[3].Order = status, nil }
	for name, tc := range map[string]struct {
		spoil func(*history.History)
		want  []Rule
	}{
		"sound":                  {func(*history.History) {}, nil},
		"sold before the refund": {func(h *history.History) { h.Calls[2].Sent += 5 * time.Second }, []Rule{SoldTwice}},
		"oversold":               {func(h *history.History) { h.Closing.Stock["c"], h.Closing.Counts = 0, nil }, []Rule{SoldTwice}},
		"order lost":             {loseBob, []Rule{OrderLost}},
		"refund lost":            {func(h *history.History) { h.Closing.Orders[0].State, h.Closing.Counts = "confirmed", nil }, []Rule{OrderLost}},
		"cancelled by nobody":    {func(h *history.History) { h.Closing.Orders[1].State, h.Closing.Counts = "cancelled", nil }, []Rule{OrderLost}},
		"two numbers told":       {func(h *history.History) { h.Calls[1].Order.Number = "other" }, []Rule{KeyRepeated}},
		"two orders recorded":    {func(h *history.History) { h.Closing.Orders = append(h.Closing.Orders, h.Closing.Orders[0]) }, []Rule{KeyRepeated}},
		"refused, yet placed":    {func(h *history.History) { answerBob(h, 409) }, []Rule{OrderUnasked}},
		"unknown, and placed":    {func(h *history.History) { answerBob(h, 503) }, nil},
		"stock drifted":          {func(h *history.History) { h.Closing.Counts[1].Available-- }, []Rule{StockDrifted}},
		"audit failed":           {func(h *history.History) { h.Closing.Findings = []string{"x"} }, []Rule{LedgerUnsound}},
		"gave up for nothing":    {func(h *history.History) { answerBob(h, 503); h.Calls[3].Code = "ledger_diverged" }, []Rule{LedgerUnsound}},
		"loss accepted":          {func(h *history.History) { lose(h, 11, 12, true); loseBob(h) }, nil},
		"loss not brought back":  {func(h *history.History) { lose(h, 11, 12, false); loseBob(h) }, []Rule{OrderLost}},
		"lost before the loss":   {func(h *history.History) { lose(h, 12, 13, true); loseBob(h) }, []Rule{OrderLost}},
		"refused after a loss":   {func(h *history.History) { lose(h, 9, 10, true); answerBob(h, 503); h.Calls[3].Code = "ledger_diverged" }, nil},
		"sold after a loss":      {func(h *history.History) { lose(h, 9, 10, true) }, []Rule{SoldOnRewound}},
		"sold once resolved":     {func(h *history.History) { lose(h, 9, 10, true); h.Loss.Resolved = 11 * time.Second }, nil},
		"a day ahead":            {func(h *history.History) { h.Calls[3].Order.Created = 24 * time.Hour }, []Rule{Misdated}},
	} {
		t.Run(name, func(t *testing.T) {
			h := soundSale()
			tc.spoil(h)
			wantRules(t, h, tc.want...)
		})
	}
}

func TestRush(t *testing.T) {
	const ms = time.Millisecond
	for name, tc := range map[string]struct {
		beat time.Duration
		call history.Call
		want []Rule
	}{
		"a second":                 {100 * ms, history.Call{Status: 201, Answered: 1000 * ms}, nil},
		"over a second":            {100 * ms, history.Call{Status: 201, Answered: 1200 * ms}, []Rule{BuyerWaited}},
		"still waiting at the end": {100 * ms, history.Call{Answered: time.Hour}, []Rule{BuyerWaited}},
		"on a slow machine":        {200 * ms, history.Call{Status: 201, Answered: 4000 * ms}, nil},
		"an error":                 {200 * ms, history.Call{Status: 503, Answered: 500 * ms}, []Rule{BuyerFailed}},
		"an error after a stall":   {time.Second, history.Call{Status: 503, Answered: 500 * ms}, nil},
		"at the victim":            {100 * ms, history.Call{Replica: "victim", Answered: 1200 * ms}, nil},
	} {
		rush := history.Rush{Victim: "victim", Ended: 20 * tc.beat, Calls: []history.Call{tc.call}}
		for at := history.Time(0); at < rush.Ended; at += tc.beat {
			rush.Beats = append(rush.Beats, history.Beat{Began: at, Ended: at + tc.beat})
		}
		t.Run(name, func(t *testing.T) { wantRules(t, &history.History{Rushes: []history.Rush{rush}}, tc.want...) })
	}
}
