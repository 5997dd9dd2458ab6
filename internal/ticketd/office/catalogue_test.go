package office

import (
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestABadSaleTakesNoName(t *testing.T) {
	o := newScene(t, 1, counted(1)).offices[0]
	for _, name := range []string{"", "a/b", "..", "a b", "a\n", strings.Repeat("x", 129)} {
		_, err := o.Define(t.Context(), name, counted(1))
		wantCode(t, err, sale.Invalid)
	}
	_, err := o.Define(t.Context(), "演唱会", counted(-1))
	wantCode(t, err, sale.Invalid)
	_, err = o.Lookup(t.Context(), "演唱会")
	wantCode(t, err, sale.SaleNotFound)
}

func TestAnArchivedSaleKeepsItsNameAndNumber(t *testing.T) {
	s := newScene(t, 3, counted(5))
	s.wantAvailable(5)
	s.offices[2].dropAll()
	s.archive()
	for _, o := range append(s.offices, s.start(Options{})) {
		s.fails(o, catalogue.SaleArchived, &sale.Purchase{})
		_, err := o.Define(t.Context(), show, counted(5))
		wantCode(t, err, catalogue.SaleArchived)
	}
	tool := catalogue.Open(s.store)
	wantCode(t, tool.Reserve(t.Context(), "other", 1), catalogue.SaleExists)
	wantCode(t, tool.Reserve(t.Context(), show, 2), catalogue.SaleExists)
	wantCode(t, tool.Archive(t.Context(), catalogue.Listing{Name: "other"}), sale.SaleNotFound)
}

func TestASaleIsNotServedWhileItIsRestored(t *testing.T) {
	s := newScene(t, 1, counted(1))
	o, tool := s.offices[0], catalogue.Open(s.store)
	for range 2 {
		check(t, tool.Reserve(t.Context(), "moved", 40))
	}
	_, err := o.Define(t.Context(), "moved", counted(1))
	wantCode(t, err, catalogue.SaleRestoring)
	check(t, tool.Register(t.Context(), "moved", 40))
	wantCode(t, tool.Reserve(t.Context(), "moved", 40), catalogue.SaleExists)
	for name, number := range map[string]int{"moved": 40, "next": 41} {
		_, err = o.Define(t.Context(), name, counted(1))
		if summary, _ := o.Summary(t.Context(), name); err != nil || summary.Number != number {
			t.Fatalf("%s has number %d (%v), want %d", name, summary.Number, err, number)
		}
	}
}
