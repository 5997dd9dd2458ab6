package check

import (
	"cmp"
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

func (v *Verdict) locks(all []history.Hold, wiped history.Time) {
	// A holder that slept through its grant was never sure of anything.
	sure := slices.DeleteFunc(slices.Clone(all), func(hold history.Hold) bool { return hold.Sure == 0 })
	for name, holds := range groupBy(sure, func(hold history.Hold) string { return hold.Lock }) {
		for c := range overlaps(intervalsOf(holds)) {
			if c.formed() < wiped {
				v.add(TwoHolders, "%s was held by %s for %v", name, c, c.lasted())
			} else {
				v.WipeOverlap = max(v.WipeOverlap, c.lasted())
			}
		}
		// Holds that may overlap have no order for their tokens to follow.
		v.tokens(slices.DeleteFunc(holds, func(h history.Hold) bool { return h.Granted >= wiped }))
	}
}

func wipedAt(faults []history.Fault) history.Time {
	if i := slices.IndexFunc(faults, func(f history.Fault) bool { return f.Wipe }); i >= 0 {
		return faults[i].Began
	}
	return forever
}

func intervalsOf(holds []history.Hold) []interval {
	intervals := make([]interval, len(holds))
	for i, h := range holds {
		intervals[i] = interval{h.ID, h.Weight, h.Capacity, h.Granted, h.Sure}
	}
	return intervals
}

// tokens compares each hold with the earlier ones that it excludes.
func (v *Verdict) tokens(holds []history.Hold) {
	slices.SortFunc(holds, func(a, b history.Hold) int { return cmp.Compare(a.Granted, b.Granted) })
	highest := map[int64]history.Hold{} // by weight
	for _, h := range holds {
		if h.Token == 0 {
			continue
		}
		for weight, earlier := range highest {
			if weight+h.Weight > h.Capacity && h.Token <= earlier.Token {
				v.add(TokenFell, "%s gave %s the token %d, after giving %s %d", h.Lock, h.ID, h.Token, earlier.ID, earlier.Token)
			}
		}
		if h.Token > highest[h.Weight].Token {
			highest[h.Weight] = h
		}
	}
}
