package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const problemType = "application/problem+json"

// A Problem is the body of every error response, in the form of RFC 9457.
type Problem struct {
	Status int       `json:"status"`
	Title  string    `json:"title"`
	Code   sale.Code `json:"code" example:"sold_out" doc:"Stable, and meant for programs"`
	Detail string    `json:"detail" doc:"Meant for people"`
	Field  string    `json:"field,omitempty" example:"quantity" doc:"The part of the request at fault, if one is"`
}

func newProblem(status int, code sale.Code, detail string) Problem {
	return Problem{Status: status, Title: http.StatusText(status), Code: code, Detail: detail}
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus is for huma.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType is for huma.
func (p *Problem) ContentType(string) string { return problemType }

// GetHeaders is for huma.
func (p *Problem) GetHeaders() http.Header {
	if p.Status != http.StatusServiceUnavailable {
		return nil
	}
	return http.Header{"Retry-After": {"1"}}
}

func (a *API) problem(err error) Problem {
	if refusal, ok := errors.AsType[sale.Refusal](err); ok {
		p := newProblem(statusOf(refusal.Code), refusal.Code, refusal.Error())
		p.Field = refusal.Field
		return p
	}
	if failure, ok := errors.AsType[*office.Failure](err); ok {
		return newProblem(http.StatusServiceUnavailable, failure.Code, failure.Detail())
	}
	if errors.Is(err, context.Canceled) {
		return newProblem(http.StatusRequestTimeout, "request_timeout", "the client stopped waiting")
	}
	a.log.Error("a request failed", "error", err)
	return newProblem(http.StatusInternalServerError, "internal_error", "the replica's log has the cause")
}

func statusOf(code sale.Code) int {
	switch code {
	case sale.Invalid, sale.UnknownClass, sale.UnknownStop, sale.UnknownSeat, sale.UnknownTicket, sale.KeyReused, office.UnknownCursor:
		return http.StatusUnprocessableEntity
	case sale.SaleNotFound, sale.OrderNotFound:
		return http.StatusNotFound
	case office.SaleArchived:
		return http.StatusGone
	default:
		return http.StatusConflict
	}
}

// asProblem gives huma's own errors a code. It leaves out the values that they
// quote, which may be a whole request.
func asProblem(_ huma.Context, _ string, v any) (any, error) {
	model, ok := v.(*huma.ErrorModel)
	if !ok {
		return v, nil
	}
	codes := map[int]sale.Code{
		http.StatusBadRequest:            "malformed_request",
		http.StatusRequestTimeout:        "request_timeout",
		http.StatusRequestEntityTooLarge: "body_too_large",
		http.StatusUnprocessableEntity:   sale.Invalid,
	}
	p := newProblem(model.Status, cmp.Or(codes[model.Status], "internal_error"), model.Detail)
	var details []string
	for _, e := range model.Errors[:min(len(model.Errors), 5)] {
		_, field, _ := strings.Cut(e.Location, ".") // after "body", "query" or "path"
		p.Field = cmp.Or(p.Field, fmt.Sprintf("%.100s", field))
		details = append(details, fmt.Sprintf("%.100s: %.200s", cmp.Or(field, "body"), e.Message))
	}
	p.Detail = cmp.Or(strings.Join(details, "; "), p.Detail)
	return &p, nil
}
