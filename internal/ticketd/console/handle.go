package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// takes returns a handler for those who have a role. It reads its request into a T,
// as package request describes, and refuses one that has anything else.
func takes[T any](c *Console, needs access.Role, handle func(http.ResponseWriter, *http.Request, T)) http.HandlerFunc {
	parser := request.NewParser[T]()
	return func(w http.ResponseWriter, r *http.Request) {
		if !c.authorize(w, r, needs) {
			return
		}
		var in T
		body, err := request.ReadBody(r, maxForm, nil)
		if err == nil {
			err = parser.Parse(r, body, &in)
		}
		if err != nil {
			c.fail(w, r, trouble{Status: http.StatusBadRequest, Text: err.Error()})
			return
		}
		handle(w, r, in)
	}
}

// shows returns the handler of a page, which build makes for the named template.
func shows[View, Page any](c *Console, template string, build func(context.Context, frame, View) (Page, error)) http.HandlerFunc {
	return takes(c, access.Reader, func(w http.ResponseWriter, r *http.Request, view View) {
		ctx, cancel := context.WithTimeout(r.Context(), request.ReadTime)
		defer cancel()
		if page, err := build(ctx, c.frame(r), view); err != nil {
			c.fail(w, r, explain(err))
		} else {
			c.render(w, http.StatusOK, template, page)
		}
	})
}

// acts returns the handler of a form. act must be safe to repeat, and returns the
// address of the page that shows its outcome.
func acts[Form any](c *Console, act func(*http.Request, Form) (next string, err error)) http.HandlerFunc {
	return takes(c, access.Admin, func(w http.ResponseWriter, r *http.Request, form Form) {
		ctx, cancel := context.WithTimeout(r.Context(), request.ReadTime)
		defer cancel()
		if next, err := act(r.WithContext(ctx), form); err != nil {
			t := explain(err)
			kind := office.Classify(err).Kind // of these two, nothing is promised
			t.Unknown = t.Unknown || kind == office.Abandoned || kind == office.Internal
			c.fail(w, r, t)
		} else {
			lead(w, r, next)
		}
	})
}

// do is Office.Do, with a line in the log.
func (c *Console) do(r *http.Request, name string, command sale.Command) (sale.Outcome, error) {
	out, err := c.Office.Do(r.Context(), name, command)
	c.logChange(r, fmt.Sprintf("%T", command), name, out.Order.Number, err)
	return out, err
}

func (c *Console) logChange(r *http.Request, command, name, order string, err error) {
	if unknown := office.Classify(err).Code == office.OutcomeUnknown; err == nil || unknown {
		c.Log.Info("console change", "command", command, "sale", name, "order", order, "outcome_known", !unknown, "peer", r.RemoteAddr)
	}
}

// An answer is what forms.js gets in place of a redirect or a page.
type answer struct {
	Next    string `json:"next,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	Unknown bool   `json:"unknown,omitempty"`
}

const answerType = "application/json"

func wantsAnswer(r *http.Request) bool { return r.Header.Get("Accept") == answerType }

func (a answer) send(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", answerType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(a) // a browser that has gone cannot be told
}

// lead answers a form that has had its effect.
func lead(w http.ResponseWriter, r *http.Request, next string) {
	if wantsAnswer(r) {
		answer{Next: next}.send(w, http.StatusOK)
	} else {
		http.Redirect(w, r, next, http.StatusSeeOther)
	}
}

// A trouble is an error as the operator sees it.
type trouble struct {
	Status  int
	Text    string
	Unknown bool  // an action may have had its effect
	fault   error // of the program. It may hold an address, so only the log has it
}

func explain(err error) trouble {
	p := office.Classify(err)
	t := trouble{Status: http.StatusServiceUnavailable, Text: p.Detail}
	switch p.Kind {
	case office.Invalid:
		t.Status = http.StatusUnprocessableEntity
	case office.NotFound:
		t.Status = http.StatusNotFound
	case office.Gone:
		t.Status = http.StatusGone
	case office.Conflict: // which is about the sale, so the API's name for a field would not help
		refusal, _ := errors.AsType[sale.Refusal](err)
		t.Status, t.Text = http.StatusConflict, refusal.Detail
	case office.Unavailable:
		if t.Unknown = p.Code == office.OutcomeUnknown; t.Unknown {
			t.Text = "the store did not say whether it kept the change"
		}
	case office.Abandoned:
		t.Text = "the answer is taking too long"
	case office.Internal:
		t.Status, t.Text, t.fault = http.StatusInternalServerError, "something failed, and "+p.Detail, err
	}
	return t
}

// isRefusal reports whether an error is a final answer, which a page can show as one.
func isRefusal(err error) bool {
	return err != nil && office.Classify(err).Kind < office.Unavailable
}

type troublePage struct {
	frame
	trouble
	Posted bool
}

func (c *Console) fail(w http.ResponseWriter, r *http.Request, t trouble) {
	if t.fault != nil {
		c.Log.Error("a console request failed", "path", r.URL.Path, "error", t.fault)
	}
	if wantsAnswer(r) {
		answer{Refusal: t.Text, Unknown: t.Unknown}.send(w, t.Status)
		return
	}
	page := troublePage{c.frame(r).titled("Trouble"), t, r.Method == http.MethodPost}
	if page.Posted || t.Status != http.StatusServiceUnavailable { // otherwise it gives way to the real page by itself
		page.Every = 0
	}
	c.render(w, t.Status, "trouble", page)
}

func invalid(field, detail string) error {
	return sale.Refusal{Code: sale.Invalid, Field: field, Detail: detail}
}
