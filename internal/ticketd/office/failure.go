package office

import (
	"errors"
	"sync/atomic"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Codes of a Failure. The last two need an operator; the others pass.
const (
	Overloaded       sale.Code = "overloaded"
	StoreUnavailable sale.Code = "store_unavailable"
	LockUnavailable  sale.Code = "lock_unavailable"
	OutcomeUnknown   sale.Code = "outcome_unknown"
	ShuttingDown     sale.Code = "shutting_down"
	LedgerDiverged   sale.Code = "ledger_diverged"
	LedgerUnreadable sale.Code = "ledger_unreadable"
)

// UnknownCursor is the code of the sale.Refusal of a cursor that a feed never gave.
const UnknownCursor sale.Code = "unknown_cursor"

// A Failure means that the office could not reach an answer.
type Failure struct {
	Code  sale.Code
	Cause error // may be nil
}

// Detail says what happened, without the addresses that Cause may hold.
func (f *Failure) Detail() string {
	switch f.Code {
	case Overloaded:
		return "too many requests are queued for this sale"
	case StoreUnavailable:
		return "the store is not answering"
	case LockUnavailable:
		return "the sale's lock could not be had in time"
	case OutcomeUnknown:
		return "the store did not say whether it kept the change; repeat the request, with the same Idempotency-Key"
	case ShuttingDown:
		return "this replica is shutting down"
	default:
		return f.Cause.Error()
	}
}

func (f *Failure) Error() string {
	if f.Cause == nil || f.Code == LedgerDiverged || f.Code == LedgerUnreadable {
		return f.Detail()
	}
	return f.Detail() + ": " + f.Cause.Error()
}

func (f *Failure) Unwrap() error { return f.Cause }

func (s *site) failure(code sale.Code, cause error) error {
	switch {
	case code == OutcomeUnknown: // any other code would promise that nothing changed
	case errors.Is(cause, ledger.ErrDiverged):
		code = LedgerDiverged
	case errors.Is(cause, ledger.ErrDamaged):
		code = LedgerUnreadable
	case s.ctx.Err() != nil:
		code = ShuttingDown
	}
	return &Failure{Code: code, Cause: cause}
}

// An alarm logs an outage when it begins and ends, not for each request that it fails.
type alarm struct{ ringing atomic.Bool }

func (a *alarm) report(s *site, activity, subject string, err error) {
	if failing := err != nil; a.ringing.Swap(failing) == failing || s.ctx.Err() != nil {
		return
	}
	if err != nil {
		s.Log.Error(activity+" failed", "ledger", subject, "error", err)
	} else {
		s.Log.Info(activity+" works again", "ledger", subject)
	}
}
