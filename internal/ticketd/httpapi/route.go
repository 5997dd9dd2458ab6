package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
)

// The most bytes in a request's body.
const (
	usualBody = 64 << 10
	largeBody = 2 << 20
)

// A route is an operation and who may call it.
type route struct {
	pattern     string // "METHOD /path"
	id, summary string
	role        access.Role
	status      int               // on success; default 200
	creates     bool              // the handler may set the status 201
	headers     map[string]string // that the handler may set, and what they mean
	maxBody     int64             // default usualBody
	media       string            // of the answer; default JSON
}

// nothing is the input of a route that takes none, or the output of one that is not JSON.
type nothing struct{}

// register adds a route. In is a struct as package request describes it, and
// handle must not keep it. Out is sent as JSON, unless handle has written the
// answer itself with [call.write].
func register[In, Out any](a *API, r route, handle func(*call, *In) (Out, error)) {
	method, path, _ := strings.Cut(r.pattern, " ")
	parser := request.NewParser[In]()
	a.allow(method, path)
	a.mux.Handle(r.pattern, newHandler(a, r, parser, handle))
	a.spec.AddOperation(a.operation(r, parser.Shape, reflect.TypeFor[Out]()))
}

// A handler serves one route.
type handler[In, Out any] struct {
	route
	api       *API
	parser    *request.Parser[In]
	handle    func(*call, *In) (Out, error)
	isRead    bool
	exchanges sync.Pool
}

// An exchange holds what would otherwise be allocated for each request.
type exchange[In, Out any] struct {
	call
	in     In
	out    Out
	buffer [2048]byte // for the request's body, and then the answer's
}

func newHandler[In, Out any](a *API, r route, parser *request.Parser[In], handle func(*call, *In) (Out, error)) *handler[In, Out] {
	r.status, r.maxBody = cmp.Or(r.status, http.StatusOK), cmp.Or(r.maxBody, usualBody)
	h := &handler[In, Out]{route: r, api: a, parser: parser, handle: handle, isRead: strings.HasPrefix(r.pattern, "GET ")}
	h.exchanges.New = func() any { return new(exchange[In, Out]) }
	return h
}

func (h *handler[In, Out]) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.api.authorize(w, r, h.role) {
		return
	}
	e, _ := h.exchanges.Get().(*exchange[In, Out])
	defer h.recycle(e)
	e.call = call{api: h.api, w: w, r: r, ctx: r.Context(), status: h.status}
	body, err := request.ReadBody(r, h.maxBody, e.buffer[:])
	if err == nil {
		err = h.parser.Parse(r, body, &e.in)
	}
	if h.isRead {
		e.ctx = h.api.reads.context()
	}
	if err == nil {
		e.out, err = h.handle(&e.call, &e.in)
	}
	if err == nil && !e.begun {
		text := appendJSON(e.buffer[:0], &e.out)
		e.out = *new(Out) // a slow reader holds only the text
		e.send(h.api.jsonType, text)
	} else if err != nil {
		e.fail(err, e.buffer[:0])
	}
}

func (h *handler[In, Out]) recycle(e *exchange[In, Out]) {
	e.call, e.in, e.out = call{}, *new(In), *new(Out)
	h.exchanges.Put(e)
}

// A readLimit hands out the contexts that end reads. Reads that begin close
// together share one, since a timer for each would slow the busiest route.
type readLimit struct {
	limit  time.Duration
	latest atomic.Pointer[readDeadline]
}

type readDeadline struct {
	ctx     context.Context
	cancel  context.CancelFunc // never needed: the deadline frees the context
	created time.Time
}

// context returns one that ends after the limit, or up to a tenth later.
func (l *readLimit) context() context.Context {
	d, slack := l.latest.Load(), l.limit/10
	if d == nil || time.Since(d.created) > slack {
		d = &readDeadline{created: time.Now()}
		d.ctx, d.cancel = context.WithTimeout(context.Background(), l.limit+slack)
		l.latest.Store(d)
	}
	return d.ctx
}
