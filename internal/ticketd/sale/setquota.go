package sale

import (
	"cmp"
	"slices"
)

// SetQuota makes this the one quota of its class and stretch, or with a Keep of 0
// leaves none. It is a Define of the definition as it stands when the command is
// decided, so it undoes no other change. It may be repeated.
type SetQuota Quota

func (c SetQuota) plan(s *Sale, stamp int64) (event, error) {
	d := s.venue.Definition
	class, badClass := d.class(c.Class)
	stretch, badStretch := d.journey(c.From, c.To)
	if err := cmp.Or(badClass, badStretch, checkRange("keep", c.Keep, 0, MaxStock), normalizeSpan("until", &c.Until, "0s", 0)); err != nil {
		return event{}, err
	}
	d.Quotas = nil
	place := -1
	for i, q := range s.venue.quotas {
		if q.class != class || q.journey != stretch {
			d.Quotas = append(d.Quotas, s.venue.Quotas[i])
		} else if place < 0 {
			place = i
		}
	}
	if place < 0 {
		place = len(d.Quotas)
	}
	if c.Keep > 0 {
		d.Quotas = slices.Insert(d.Quotas, place, Quota(c))
	}
	return Define{d}.plan(s, stamp)
}
