package sale

import (
	"errors"
	"fmt"
	"time"
)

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
	SoldOut         Code = "sold_out"
	NotTogether     Code = "not_together"
	SeatTaken       Code = "seat_taken"
	OrderLimit      Code = "order_limit"
	BuyerLimit      Code = "buyer_limit"
	WaitlistFull    Code = "waitlist_full"
	SaleFull        Code = "sale_full"
	NotOpen         Code = "sale_not_open"
	Closed          Code = "sale_closed"
	Paused          Code = "sale_paused"
	SaleCancelled   Code = "sale_cancelled"
	PassengerBusy   Code = "passenger_has_ticket"
	LiveOrders      Code = "live_orders"
	TicketUsed      Code = "ticket_used"
	TicketRefunded  Code = "ticket_refunded"
	TicketExchanged Code = "ticket_exchanged"
	HoldExpired     Code = "hold_expired"
	NoExtension     Code = "no_extension"
	LayoutFixed     Code = "layout_fixed"
	BelowCommitted  Code = "below_committed"
)

// Codes lists every code of a Refusal of this package.
func Codes() []Code {
	codes := []Code{
		Invalid, UnknownClass, UnknownStop, UnknownSeat, UnknownTicket, KeyReused, SaleNotFound, OrderNotFound,
		SoldOut, NotTogether, SeatTaken, OrderLimit, BuyerLimit, WaitlistFull, SaleFull, NotOpen, Closed, Paused, SaleCancelled,
		PassengerBusy, TicketUsed, TicketRefunded, TicketExchanged, HoldExpired, NoExtension, LayoutFixed, BelowCommitted, LiveOrders,
	}
	for _, state := range states {
		codes = append(codes, state.code())
	}
	return codes
}

// A Refusal is the error of a command that changed nothing.
type Refusal struct {
	Code   Code
	Field  string // the part of the request at fault, such as "classes[0].stock", if one is
	Detail string
	UsedAt *time.Time // with TicketUsed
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

// within puts a refusal's field under a part of the request.
func within(part string, err error) error {
	refusal, ok := errors.AsType[Refusal](err)
	if !ok {
		return err
	}
	if refusal.Field != "" {
		part += "." + refusal.Field
	}
	refusal.Field = part
	return refusal
}

// code is that of a command which an order in this state does not allow.
func (s State) code() Code { return Code("order_" + s) }

func wrongState(state State, wanted string) error {
	return refuse(state.code(), "", "the order is %s, so it cannot be %s", state, wanted)
}
