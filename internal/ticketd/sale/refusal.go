package sale

import "fmt"

// A Code says why a command was refused. Codes are part of the API.
type Code string

// Codes for a request that is wrong in itself, or names what does not exist.
const (
	Invalid       Code = "invalid_request"
	UnknownClass  Code = "unknown_class"
	UnknownStop   Code = "unknown_stop"
	UnknownSeat   Code = "unknown_seat"
	UnknownTicket Code = "unknown_ticket"
	KeyReused     Code = "idempotency_key_reused"
	SaleNotFound  Code = "sale_not_found"
	OrderNotFound Code = "order_not_found"
)

// Codes for a request that the sale's state or rules do not allow.
const (
	SoldOut        Code = "sold_out"
	NotTogether    Code = "not_together"
	SeatTaken      Code = "seat_taken"
	OrderLimit     Code = "order_limit"
	BuyerLimit     Code = "buyer_limit"
	WaitlistFull   Code = "waitlist_full"
	SaleFull       Code = "sale_full"
	NotOpen        Code = "sale_not_open"
	Closed         Code = "sale_closed"
	Paused         Code = "sale_paused"
	HoldExpired    Code = "hold_expired"
	NoExtension    Code = "no_extension"
	LayoutFixed    Code = "layout_fixed"
	BelowCommitted Code = "below_committed"
)

// A Refusal is the error of a command that changed nothing.
type Refusal struct {
	Code   Code
	Field  string // the part of the request at fault, such as "classes[0].stock", if one is
	Detail string
}

func (r Refusal) Error() string {
	if r.Field == "" {
		return r.Detail
	}
	return r.Field + ": " + r.Detail
}

func refuse(code Code, field, format string, args ...any) error {
	return Refusal{Code: code, Field: field, Detail: fmt.Sprintf(format, args...)}
}

// wrongState has the code "order_" and then the state.
func wrongState(state State, wanted string) error {
	return refuse(Code("order_"+state), "", "the order is %s, so it cannot be %s", state, wanted)
}
