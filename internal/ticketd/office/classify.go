package office

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A Kind groups the codes that a caller treats alike.
type Kind int

// The kinds of Problem. The first four are refusals, which are final answers.
const (
	Invalid     Kind = iota + 1 // the request is wrong in itself
	NotFound                    // it names a sale or an order that does not exist
	Gone                        // it names a sale that was archived
	Conflict                    // the sale's state or rules do not allow it
	Unavailable                 // a Failure: the same request may work later, or on another replica
	Abandoned                   // the caller's context ended first
	Internal                    // a fault of the program, whose cause the caller should log
)

// Codes of the errors that are neither a sale.Refusal nor a Failure.
const (
	RequestTimeout sale.Code = "request_timeout"
	InternalError  sale.Code = "internal_error"
)

// A Problem is an error as clients may see it. It holds no address or secret.
type Problem struct {
	Kind   Kind
	Code   sale.Code
	Detail string     // meant for people; begins with Field, if there is one
	Field  string     // the part of the request at fault, if one is
	UsedAt *time.Time // with sale.TicketUsed
}

// Classify describes any error of an Office. For nil it returns the zero Problem.
func Classify(err error) Problem {
	if err == nil {
		return Problem{}
	}
	if refusal, ok := errors.AsType[sale.Refusal](err); ok {
		return Problem{Kind: kindOf(refusal.Code), Code: refusal.Code, Detail: refusal.Error(), Field: refusal.Field, UsedAt: refusal.UsedAt}
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		return Problem{Kind: Unavailable, Code: failure.Code, Detail: failure.Detail()}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Problem{Kind: Abandoned, Code: RequestTimeout, Detail: "the client stopped waiting"}
	}
	return Problem{Kind: Internal, Code: InternalError, Detail: "the replica's log has the cause"}
}

// Codes lists every code that Classify can return.
func Codes() []sale.Code {
	return slices.Concat(sale.Codes(), FailureCodes(), []sale.Code{
		catalogue.SaleArchived, catalogue.SaleRestoring, catalogue.SaleExists, UnknownCursor, SalesApart, RequestTimeout, InternalError,
	})
}

func kindOf(code sale.Code) Kind {
	switch code {
	case sale.Invalid, sale.UnknownClass, sale.UnknownStop, sale.UnknownSeat, sale.UnknownTicket, sale.KeyReused, UnknownCursor:
		return Invalid
	case sale.SaleNotFound, sale.OrderNotFound:
		return NotFound
	case catalogue.SaleArchived:
		return Gone
	default:
		return Conflict
	}
}
