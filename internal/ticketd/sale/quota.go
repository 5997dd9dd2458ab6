package sale

import (
	"cmp"
	"fmt"
	"slices"
)

// A Quota keeps tickets for journeys that cover a whole stretch of the line.
type Quota struct {
	Class string `json:"class,omitempty" doc:"Required if the sale has several"`
	From  string `json:"from,omitempty" doc:"Default: the first stop"`
	To    string `json:"to,omitempty" doc:"Default: the last stop"`
	Keep  int    `json:"keep" doc:"Tickets, counting those that such journeys have taken already"`
	Until string `json:"until,omitempty" example:"24h" doc:"How long before the train leaves from the rest are released. Default 0s"`
}

// A quota is a Quota made ready for selling.
type quota struct {
	class uint16
	journey
	keep    int
	release int64
	taken   int // held and confirmed tickets whose journeys cover the stretch
}

func (d *Definition) normalizeQuotas() error {
	if len(d.Quotas) > MaxQuotas {
		return refuse(Invalid, "quotas", "a sale has at most %d quotas; this one has %d", MaxQuotas, len(d.Quotas))
	}
	d.Quotas = slices.Clone(d.Quotas)
	for i := range d.Quotas {
		q := &d.Quotas[i]
		q.Class, q.From, q.To = tidy(q.Class), tidy(q.From), tidy(q.To)
		if err := normalizeSpan(fmt.Sprintf("quotas[%d].until", i), &q.Until, "0s", 0); err != nil {
			return err
		}
	}
	return nil
}

// findQuotas looks up the names in the definition's quotas.
func (d *Definition) findQuotas(s schedule) ([]quota, error) {
	if len(d.Quotas) > 0 && !s.dated() {
		return nil, refuse(Invalid, "quotas", "a quota is released before departure, so the sale needs a date")
	}
	quotas := make([]quota, len(d.Quotas))
	for i, spec := range d.Quotas {
		q, until := &quotas[i], int64(0)
		var badClass, badJourney error
		q.class, badClass = d.class(spec.Class)
		q.journey, badJourney = d.journey(spec.From, spec.To)
		if err := cmp.Or(badClass, badJourney, checkRange("keep", spec.Keep, 1, MaxStock), parseSpan("until", spec.Until, 0, &until)); err != nil {
			return nil, within(fmt.Sprintf("quotas[%d]", i), err)
		}
		q.keep, q.release = spec.Keep, s.departs[q.from]-until
	}
	return quotas, nil
}

// nextRelease returns the first time after stamp at which a quota ends.
func (v *venue) nextRelease(stamp int64) int64 {
	next := int64(never)
	for _, q := range v.quotas {
		if q.release > stamp {
			next = min(next, q.release)
		}
	}
	return next
}

func (v *venue) countInQuotas(o *order, tickets int) {
	for i := range v.quotas {
		if q := &v.quotas[i]; q.class == o.class && o.covers(q.journey) {
			q.taken += tickets
		}
	}
}

// recountQuotas fills in the quotas of a new definition.
func (s *Sale) recountQuotas() {
	if len(s.venue.quotas) == 0 {
		return
	}
	for _, p := range [...]phase{isHeld, isConfirmed} {
		for seq := range s.byPhase[p].all() {
			o := s.order(seq)
			s.venue.countInQuotas(o, int(o.quantity-o.returns))
		}
	}
}

// releaseQuotas records those whose time has come since the last entry.
func (b *Batch) releaseQuotas() {
	var released []uint32
	for i, q := range b.sale.venue.quotas {
		if b.previous < q.release && q.release <= b.sale.stamp {
			released = append(released, uint32(i))
		}
	}
	if len(released) > 0 && b.sale.cancellation == "" {
		b.record(&event{kind: quotaReleased, list: released})
	}
}
