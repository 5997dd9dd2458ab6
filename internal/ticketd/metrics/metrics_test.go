package metrics

import (
	"slices"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func TestJointCommandsAndCheckInsAreCounted(t *testing.T) {
	m := New()
	m.Answered(sale.Jointly{Joint: &sale.Exchange{}}, sale.Outcome{Changed: true}, nil)
	m.Answered(sale.Jointly{Joint: sale.ConfirmAll{}}, sale.Outcome{}, nil)
	m.Answered(sale.CheckIn{}, sale.Outcome{}, sale.Refusal{Code: sale.TicketUsed})
	families, err := m.registry.Gather()
	var got []string
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if labels := series.GetLabel(); family.GetName() == "ticketd_order_changes_total" && series.GetCounter().GetValue() == 1 {
				got = append(got, labels[0].GetValue()+" "+labels[1].GetValue())
			}
		}
	}
	if want := []string{"check_in ticket_used", "confirm_all repeated", "exchange done"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("counted %v, %v; want %v", got, err, want)
	}
}
