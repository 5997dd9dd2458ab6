// Package httpapi serves an office over HTTP, as docs/api.md describes.
//
// Every route is declared with huma, which validates requests and writes the
// OpenAPI document. The two that carry nearly all traffic also have a shortcut,
// which takes the well-formed requests and leaves the rest to the declared route.
package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/segmentio/encoding/json"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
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
	huma    huma.API
	methods map[string][]string // of each path

	// Header values that all responses share.
	replica, jsonType, problemType []string

	draining context.Context // ends event streams, which would otherwise outlast a shutdown
	drain    context.CancelFunc
}

// New returns the API of an office.
func New(o *office.Office, options Options) *API {
	a := &API{
		office: o, keys: options.Keys, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		mux: http.NewServeMux(), methods: map[string][]string{},
		replica:  []string{strings.ToLower(rand.Text()[:8])},
		jsonType: []string{"application/json"}, problemType: []string{problemType},
	}
	a.draining, a.drain = context.WithCancel(context.Background())
	a.huma = huma.NewAPI(config(), adapter{a})
	a.saleRoutes()
	a.orderRoutes()
	a.feedRoutes()
	a.exportRoute()
	a.routingRoute()
	a.serviceRoutes()
	a.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		a.writeProblem(w, newProblem(http.StatusNotFound, "not_found", "there is no such route; see /openapi.json"))
	})
	return a
}

func config() huma.Config {
	c := huma.DefaultConfig("ticketd", "1")
	c.Info.Description = "Sells tickets from any number of replicas, and never one twice."
	c.OpenAPIPath, c.DocsPath, c.SchemasPath, c.CreateHooks = "", "", "", nil
	c.RejectUnknownQueryParameters = true
	c.Transformers = []huma.Transformer{asProblem}
	format := huma.Format{Marshal: encode, Unmarshal: huma.DefaultJSONFormat.Unmarshal}
	c.Formats = map[string]huma.Format{"application/json": format, "json": format}
	c.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	return c
}

func encode(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header()["Ticketd-Replica"] = a.replica
	a.mux.ServeHTTP(w, r)
}

// Replica returns the random id that every response has in its Ticketd-Replica header.
func (a *API) Replica() string { return a.replica[0] }

// Mount adds a handler that is no part of the API, for those who have a role.
// The pattern is that of an [http.ServeMux].
func (a *API) Mount(pattern string, role access.Role, handler http.Handler) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if a.authorize(w, r, role) {
			handler.ServeHTTP(w, r)
		}
	})
}

// A route is an operation and who may call it.
type route struct {
	pattern     string // "METHOD /path"
	id, summary string
	role        access.Role
	status      int    // on success; default 200
	maxBody     int64  // default 64 KiB
	streams     string // the media type, if the response is not JSON
	// shortcut may answer a request. If it returns false, the route does.
	shortcut func(http.ResponseWriter, *http.Request) bool
}

// body is the input or output of a route that has nothing but a body.
type body[T any] struct{ Body T }

func reply[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

func register[In, Out any](a *API, r route, handle func(context.Context, *In) (*Out, error)) {
	huma.Register(a.huma, a.operation(r), func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			problem := a.problem(err)
			return nil, &problem
		}
		return out, nil
	})
}

func (a *API) operation(r route) huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	problem := a.huma.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Problem](), true, "")
	op := huma.Operation{
		Method: method, Path: path, OperationID: r.id, Summary: r.summary,
		DefaultStatus: r.status, MaxBodyBytes: cmp.Or(r.maxBody, 64<<10), Metadata: map[string]any{"route": r},
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal or a failure", Content: map[string]*huma.MediaType{problemType: {Schema: problem}}},
		},
	}
	if r.streams != "" {
		op.Responses["200"] = &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{r.streams: {Schema: &huma.Schema{Type: "string"}}}}
	}
	if r.role != access.Nobody {
		op.Security = []map[string][]string{{"key": {}}}
	}
	if r.role == access.Admin {
		op.Description = "Needs the admin key."
	}
	return op
}

// adapter mounts huma's operations behind the key check and the shortcuts.
type adapter struct{ *API }

func (a adapter) Handle(op *huma.Operation, handle func(huma.Context)) {
	route, _ := op.Metadata["route"].(route)
	a.allow(op.Method, op.Path)
	a.mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
		if !a.authorize(w, r, route.role) || route.shortcut != nil && route.shortcut(w, r) {
			return
		}
		r.Header.Del("Content-Type") // bodies are JSON, also when curl calls them a form
		handle(humago.NewContext(op, r, w))
	})
}

// allow notes a path's method, for the answer to other methods.
func (a *API) allow(method, path string) {
	if a.methods[path] = append(a.methods[path], method); len(a.methods[path]) > 1 {
		return
	}
	a.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		allowed := strings.Join(a.methods[path], ", ")
		w.Header().Set("Allow", allowed)
		a.writeProblem(w, newProblem(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes "+allowed))
	})
}

func (a *API) authorize(w http.ResponseWriter, r *http.Request, need access.Role) bool {
	has := access.Nobody
	if scheme, key, _ := strings.Cut(header(r, "Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		has = a.keys.Role(strings.TrimSpace(key))
	}
	switch {
	case has >= need:
		return true
	case has == access.Nobody:
		w.Header().Set("WWW-Authenticate", "Bearer")
		a.writeProblem(w, newProblem(http.StatusUnauthorized, "unauthorized", "send a valid key as Authorization: Bearer KEY"))
	default:
		a.writeProblem(w, newProblem(http.StatusForbidden, "forbidden", "this route needs the admin key"))
	}
	return false
}

// header is Header.Get for a name that is canonical already.
func header(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}
