// Package httpapi serves an office over HTTP, as docs/api.md describes.
//
// A route is one call of register, with a handler whose input is a tagged struct
// and whose output is the answer's body. From that follow its key check, its
// parser (package request), its time limit, the bound on what its slow readers
// hold in memory, and its part of the OpenAPI document.
package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/outbox"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
)

// Keys say what a key may do. They are an [access.Keys] or an [access.Ring].
type Keys interface {
	Role(key string) access.Role
}

// Options configure an API.
type Options struct {
	Keys Keys
	// Log hears of errors that are neither refusals nor failures of the office.
	Log *slog.Logger
}

// An API is the http.Handler of ticketd.
type API struct {
	office  *office.Office
	keys    Keys
	log     *slog.Logger
	mux     *http.ServeMux
	spec    *huma.OpenAPI
	methods map[string][]string // of each path
	reads   readLimit
	outbox  *outbox.Outbox

	// Header values that all responses share.
	replica, jsonType, problemType []string

	draining context.Context // ends event streams, which would otherwise outlast a shutdown
	drain    context.CancelFunc
}

// New returns the API of an office.
func New(o *office.Office, options Options) *API {
	a := &API{
		office: o, keys: options.Keys, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		mux: http.NewServeMux(), spec: newSpec(), methods: map[string][]string{},
		reads: readLimit{limit: request.ReadTime}, outbox: outbox.New(answerBudget),
		replica:  []string{strings.ToLower(rand.Text()[:8])},
		jsonType: []string{jsonType}, problemType: []string{problemType},
	}
	a.draining, a.drain = context.WithCancel(context.Background())
	a.saleRoutes()
	a.bulkRoutes()
	a.searchRoutes()
	a.seatRoutes()
	a.orderRoutes()
	a.ticketRoutes()
	a.feedRoutes()
	a.exportRoute()
	a.serviceRoutes()
	a.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		a.writeProblem(w, newProblem(notFound, "there is no such route; see /openapi.json"))
	})
	return a
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["Ticketd-Replica"] = a.replica
	a.mux.ServeHTTP(w, r)
}

// Replica returns the random id that every response has in its Ticketd-Replica header.
func (a *API) Replica() string { return a.replica[0] }

// Mount adds a handler that is no part of the API, for those who have a role.
// The pattern is that of an [http.ServeMux]. One with a method is a single
// route, which takes no query and no body; one without checks its own requests.
func (a *API) Mount(pattern string, role access.Role, handler http.Handler) {
	if !strings.Contains(pattern, " ") {
		a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if a.authorize(w, r, role) {
				handler.ServeHTTP(w, r)
			}
		})
		return
	}
	a.mux.Handle(pattern, newHandler(a, route{pattern: pattern, role: role}, request.NewParser[nothing](),
		func(c *call, _ *nothing) (nothing, error) {
			c.begun = true
			handler.ServeHTTP(c.w, c.r)
			return nothing{}, nil
		}))
}

// allow notes a path's method, for the answer to other methods.
func (a *API) allow(method, path string) {
	if a.methods[path] = append(a.methods[path], method); len(a.methods[path]) > 1 {
		return
	}
	a.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		allowed := strings.Join(a.methods[path], ", ")
		w.Header().Set("Allow", allowed)
		a.writeProblem(w, newProblem(methodNotAllowed, "this route takes "+allowed))
	})
}

// authorize reports whether a request's key has a role, and answers it if not.
func (a *API) authorize(w http.ResponseWriter, r *http.Request, need access.Role) bool {
	switch has := a.roleOf(r); {
	case has >= need:
		return true
	case has == access.Nobody:
		w.Header().Set("WWW-Authenticate", "Bearer")
		a.writeProblem(w, newProblem(unauthorized, "send a valid key as Authorization: Bearer KEY"))
	default:
		a.writeProblem(w, newProblem(forbidden, "this route needs the "+need.String()+" key, and that is the "+has.String()+" key"))
	}
	return false
}

// roleOf returns what a request's key may do.
func (a *API) roleOf(r *http.Request) access.Role {
	if values := r.Header["Authorization"]; len(values) == 1 {
		if scheme, key, _ := strings.Cut(values[0], " "); strings.EqualFold(scheme, "Bearer") {
			return a.keys.Role(strings.TrimSpace(key))
		}
	}
	return access.Nobody
}
