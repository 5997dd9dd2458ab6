package sale

// A waitlist keeps a line of orders for each demand. If a line's first order
// cannot be served then none of it can, so serving looks at lines, not orders.
type waitlist struct {
	lines  map[demand]*line
	all    []*line // the same lines, to scan
	slots  *slots
	orders int
}

type line struct {
	demand
	queue
	index int // in waitlist.all
}

func (w *waitlist) add(d demand, seq uint32) {
	l := w.lines[d]
	if l == nil {
		l = &line{demand: d, queue: queue{slots: w.slots}, index: len(w.all)}
		w.lines[d], w.all = l, append(w.all, l)
	}
	l.add(seq, int64(seq))
	w.orders++
}

func (w *waitlist) remove(d demand, seq uint32) {
	l := w.lines[d]
	l.remove(seq)
	if w.orders--; l.Len() > 0 {
		return
	}
	last := w.all[len(w.all)-1]
	w.all[l.index], last.index = last, l.index
	w.all = w.all[:len(w.all)-1]
	delete(w.lines, d)
}

// serveWaiters gives freed stock to the waiting orders that it can satisfy,
// earliest first. Only demands for which mayGain is true are considered.
func (b *Batch) serveWaiters(mayGain func(demand) bool) {
	s := b.sale
	if s.paused || s.waitlist.orders == 0 {
		return
	}
	servable := func(l *line) bool { return s.venue.classes[l.class].shortage(l.demand) == nil }
	var lines []*line
	turns := queue{slots: new(slots)}
	for _, l := range s.waitlist.all {
		if mayGain(l.demand) && servable(l) {
			turns.add(uint32(len(lines)), l.first().rank)
			lines = append(lines, l)
		}
	}
	// Stock only shrinks from here on, so a line that misses its turn is out.
	for turns.Len() > 0 {
		turn := turns.first().id
		turns.remove(turn)
		if l := lines[turn]; servable(l) {
			if b.serve(l.first().id); l.Len() > 0 {
				turns.add(turn, l.first().rank)
			}
		}
	}
}

func (b *Batch) serve(seq uint32) {
	v, o := b.sale.venue, b.sale.order(seq)
	if o.deadline <= b.stamp { // more fell due than one batch expires
		b.record(&event{kind: expired, order: seq})
		return
	}
	b.record(&event{kind: served, order: seq, term: v.hold, list: v.classes[o.class].choose(o.demand, o.letters)})
}

func anyDemand(demand) bool { return true }
