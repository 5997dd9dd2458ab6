package office

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Codes of a Failure that passes by itself.
const (
	Overloaded       sale.Code = "overloaded"
	StoreUnavailable sale.Code = "store_unavailable"
	OutcomeUnknown   sale.Code = "outcome_unknown"
	ShuttingDown     sale.Code = "shutting_down"
)

// Codes of a Failure that needs an operator.
const (
	LedgerDiverged   sale.Code = "ledger_diverged"
	LedgerUnreadable sale.Code = "ledger_unreadable"
	WrongClock       sale.Code = "wrong_clock"
	NoWitness        sale.Code = "no_witness"
)

// FailureCodes lists the codes that a Failure can have.
func FailureCodes() []sale.Code {
	return []sale.Code{Overloaded, StoreUnavailable, OutcomeUnknown, ShuttingDown, LedgerDiverged, LedgerUnreadable, WrongClock, NoWitness}
}

// A Failure means that the office could not reach an answer.
type Failure struct {
	Code  sale.Code
	Cause error // may be nil if the failure passes by itself
}

// Detail says what happened, without the addresses that Cause may hold.
func (f *Failure) Detail() string {
	switch f.Code {
	case Overloaded:
		return "too many requests are competing for this sale"
	case StoreUnavailable:
		return "the store is not answering"
	case OutcomeUnknown:
		return "the store did not say whether it kept the change; repeat the request, with the same Idempotency-Key"
	case ShuttingDown:
		return "this replica is shutting down"
	default:
		return f.Cause.Error()
	}
}

func (f *Failure) Error() string {
	detail := f.Detail()
	if f.Cause == nil || detail == f.Cause.Error() {
		return detail
	}
	return detail + ": " + f.Cause.Error()
}

func (f *Failure) Unwrap() error { return f.Cause }

// failure turns the error of a call to the store, made under ctx, into a Failure.
// It passes on nil, a Refusal, a Failure and the end of a caller's ctx.
func (e *env) failure(ctx context.Context, err error) error {
	code := StoreUnavailable
	switch kind := Classify(err).Kind; {
	case kind != Internal && kind != Abandoned:
		return err
	case errors.Is(err, follow.ErrOutcomeUnknown): // any other code would promise that nothing changed
		code = OutcomeUnknown
	case errors.Is(err, ledger.ErrDiverged):
		code = LedgerDiverged
	case errors.Is(err, ledger.ErrDamaged), errors.Is(err, follow.ErrUnreadable):
		code = LedgerUnreadable
	case e.ctx.Err() != nil:
		code = ShuttingDown
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return &Failure{Code: code, Cause: err}
}

// An alarm logs an outage when it begins and ends, not for each request that it fails.
type alarm struct{ code atomic.Pointer[sale.Code] }

func (a *alarm) ringing() bool { return a.code.Load() != nil }

// report also logs an outage that turns into one with another code.
func (a *alarm) report(e *env, activity string, err error, attributes ...any) {
	switch {
	case e.ctx.Err() != nil:
	case err != nil:
		code := Classify(err).Code
		if before := a.code.Swap(&code); before == nil || *before != code {
			e.options.Log.Error(activity+" failed", append(attributes, "error", err)...)
		}
	case a.code.Swap(nil) != nil:
		e.options.Log.Info(activity+" works again", attributes...)
	}
}
