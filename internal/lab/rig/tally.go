package rig

import (
	"fmt"
	"net/http"
)

// A Tally counts what buyers were told. Its zero value is empty.
type Tally struct {
	Orders          []Order
	Tickets         int            // in all orders, repeats included
	SoldTwice       int            // tickets that an earlier buyer had been given
	RepeatedNumbers int            // orders whose number an earlier buyer had been given
	SoldOut         int            // buyers told that nothing is left
	Failed          map[int]int    // all other answers, by status
	ByReplica       map[string]int // orders, by the replica that sold them

	tickets, numbers map[string]bool
}

// Add counts an answer to a purchase. It fails on a 201 that holds no order.
func (t *Tally) Add(a Answer) error {
	if t.tickets == nil {
		t.tickets, t.numbers = map[string]bool{}, map[string]bool{}
		t.Failed, t.ByReplica = map[int]int{}, map[string]int{}
	}
	switch {
	case a.Status == http.StatusCreated:
		return t.addOrder(a)
	case a.Status == http.StatusConflict && a.Code() == "sold_out":
		t.SoldOut++
	default:
		t.Failed[a.Status]++
	}
	return nil
}

func (t *Tally) addOrder(a Answer) error {
	var order Order
	if err := a.Decode(&order); err != nil {
		return err
	}
	if order.Number == "" || len(order.Tickets) == 0 {
		return fmt.Errorf("an order lacks its number or tickets: %s", a)
	}
	t.Orders = append(t.Orders, order)
	t.ByReplica[a.Header.Get(ReplicaHeader)]++
	if t.numbers[order.Number] {
		t.RepeatedNumbers++
	}
	t.numbers[order.Number] = true
	for _, ticket := range order.Tickets {
		t.Tickets++
		if t.tickets[ticket.ID] {
			t.SoldTwice++
		}
		t.tickets[ticket.ID] = true
	}
	return nil
}

// Failures returns how many buyers got neither an order nor "sold out".
func (t *Tally) Failures() (n int) {
	for _, count := range t.Failed {
		n += count
	}
	return n
}
