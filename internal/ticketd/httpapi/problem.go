package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const problemType = "application/problem+json"

// Codes of the problems that arise in the API itself.
const (
	unauthorized     sale.Code = "unauthorized"
	forbidden        sale.Code = "forbidden"
	notFound         sale.Code = "not_found"
	methodNotAllowed sale.Code = "method_not_allowed"
	readTimeout      sale.Code = "read_timeout"
)

// ownStatuses are those of the codes that the office does not know.
var ownStatuses = map[sale.Code]int{
	request.Malformed: http.StatusBadRequest,
	request.TooSlow:   http.StatusRequestTimeout,
	request.TooLarge:  http.StatusRequestEntityTooLarge,
	unauthorized:      http.StatusUnauthorized,
	forbidden:         http.StatusForbidden,
	notFound:          http.StatusNotFound,
	methodNotAllowed:  http.StatusMethodNotAllowed,
	readTimeout:       http.StatusServiceUnavailable,
}

var kindStatuses = [...]int{
	office.Invalid:     http.StatusUnprocessableEntity,
	office.NotFound:    http.StatusNotFound,
	office.Gone:        http.StatusGone,
	office.Conflict:    http.StatusConflict,
	office.Unavailable: http.StatusServiceUnavailable,
	office.Abandoned:   http.StatusRequestTimeout,
	office.Internal:    http.StatusInternalServerError,
}

// A Problem is the body of every error response, in the form of RFC 9457.
type Problem struct {
	Status int        `json:"status"`
	Title  string     `json:"title"`
	Code   sale.Code  `json:"code" example:"sold_out" doc:"Stable, and meant for programs. A later release may add codes"`
	Detail string     `json:"detail" doc:"Meant for people"`
	Field  string     `json:"field,omitempty" example:"quantity" doc:"The part of the request at fault, if one is"`
	UsedAt *time.Time `json:"used_at,omitempty" doc:"With ticket_used: when the ticket was checked in"`
}

func (p *Problem) Error() string { return p.Detail }

// newProblem takes a code of ownStatuses.
func newProblem(code sale.Code, detail string) Problem {
	status := ownStatuses[code]
	return Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
}

func (a *API) problem(err error) Problem {
	p := office.Classify(err)
	switch {
	case p.Kind == office.Abandoned && errors.Is(err, context.DeadlineExceeded): // only reads have deadlines
		return newProblem(readTimeout, fmt.Sprintf("the answer was not ready within %v; try again", a.reads.limit))
	case ownStatuses[p.Code] != 0:
		return newProblem(p.Code, p.Detail)
	case p.Kind == office.Internal:
		a.log.Error("a request failed", "error", err)
	}
	status := kindStatuses[p.Kind]
	return Problem{Status: status, Title: http.StatusText(status), Code: p.Code, Detail: p.Detail, Field: p.Field, UsedAt: p.UsedAt}
}

// allCodes lists every code that a Problem can have.
func allCodes() []sale.Code {
	codes := office.Codes()
	for code := range ownStatuses {
		codes = append(codes, code)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
