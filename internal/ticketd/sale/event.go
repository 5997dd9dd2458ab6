package sale

// A kind says what an event does. Ledgers store these numbers.
type kind byte

const (
	noChange kind = iota // never stored: the plan of a command that was carried out before
	defined
	paused
	resumed
	blocked
	unblocked
	placed
	served
	confirmed
	cancelled
	expired
	extended
	refunded
	retimed
	clockReset
	quotaReleased
	saleCancelled
	moved
	checkedIn
	exchanged
	replaced

	lastKindOfFormat1 = refunded
	lastKind          = replaced
)

// A fieldSet says which fields of an event are stored. They are stored in this order.
type fieldSet uint8

const (
	hasOrder fieldSet = 1 << iota
	hasClass
	hasTerm
	hasText
	hasList
	hasOther
	hasDigest
	hasPassengers
)

// kinds gives each kind its type in the feed, and its fields. Those of placed
// depend on its flags, so it has an encoding of its own.
var kinds = [lastKind + 1]struct {
	notice string
	fields fieldSet
}{
	defined:       {"sale.defined", hasOrder | hasText},
	paused:        {"sale.paused", 0},
	resumed:       {"sale.resumed", 0},
	blocked:       {"seats.blocked", hasClass | hasList},
	unblocked:     {"seats.unblocked", hasClass | hasList},
	placed:        {"order.held", hasOrder},
	served:        {"order.held", hasOrder | hasTerm | hasList},
	confirmed:     {"order.confirmed", hasOrder},
	cancelled:     {"order.cancelled", hasOrder},
	expired:       {"order.expired", hasOrder},
	extended:      {"order.extended", hasOrder | hasTerm},
	refunded:      {"order.refunded", hasOrder | hasList},
	retimed:       {"order.retimed", hasOrder | hasTerm},
	clockReset:    {"sale.clock_reset", hasTerm},
	quotaReleased: {"quota.released", hasList},
	saleCancelled: {"sale.cancelled", hasText},
	moved:         {"order.moved", hasOrder | hasList},
	checkedIn:     {"order.checked_in", hasOrder | hasList | hasDigest},
	exchanged:     {"order.exchanged", hasOrder | hasList | hasOther | hasDigest},
	replaced:      {"order.confirmed", hasOrder | hasOther | hasPassengers},
}

// An event is one change to a sale. Its kind says which fields matter.
type event struct {
	kind kind
	demand
	keyed, waits bool
	letters      letterSet
	order        uint32   // the order's sequence; for defined, the sale's number
	term         int64    // from the stamp to the order's deadline; for clockReset, how far back
	patience     int64    // how much longer than its term a waiting order would wait, if the sale let it
	text         string   // the buyer, the definition, or why the sale is cancelled
	list         []uint32 // seats, or the indexes of tickets or quotas
	key          keyDigest
	digest       uint64 // of the request, to know a repeat of it
	reference    string
	passengers   []string
	other        Number // the order on the other side of an exchange
}

type keyDigest [16]byte

// concernsOrder reports whether e.order is an order's sequence.
func (e *event) concernsOrder() bool { return e.kind != defined && kinds[e.kind].fields&hasOrder != 0 }
