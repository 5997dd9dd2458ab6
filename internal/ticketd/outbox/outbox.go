// Package outbox bounds the memory that HTTP answers hold while their clients read them.
package outbox

import (
	"cmp"
	"container/list"
	"net/http"
	"sync"
	"time"
)

// smallAnswer is not counted: the connection's own buffers cost about as much.
const smallAnswer = 32 << 10

// An Outbox counts the memory of answers that are being written. Past its budget
// it breaks the connections of those that have waited longest, so that slow
// readers can neither fill the memory nor keep others from their answers.
type Outbox struct {
	budget int

	mu      sync.Mutex
	size    int
	answers list.List                       // of *answer, oldest first
	cut     map[http.ResponseWriter]*answer // until its handler releases it
}

type answer struct {
	w       http.ResponseWriter
	size    int // 0 once it no longer counts
	element *list.Element
}

// New returns an outbox with a budget in bytes.
func New(budget int) *Outbox { return &Outbox{budget: budget, cut: map[http.ResponseWriter]*answer{}} }

// Write writes text to w, and counts it meanwhile.
func (o *Outbox) Write(w http.ResponseWriter, text []byte) error {
	if len(text) > smallAnswer {
		defer o.Hold(w, cap(text))()
	}
	_, err := w.Write(text)
	return err
}

// Hold counts size bytes that the answer to w keeps. The caller must call
// release before its handler returns. An answer alone may exceed the budget.
func (o *Outbox) Hold(w http.ResponseWriter, size int) (release func()) {
	a := &answer{w: w, size: size}
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.size+size > o.budget && o.answers.Len() > 0 {
		oldest, _ := o.answers.Front().Value.(*answer)
		o.remove(oldest)
		o.cut[oldest.w] = cmp.Or(o.cut[oldest.w], oldest)
		// This does no I/O. It must be under the mutex, or it could hit the connection's next request.
		_ = http.NewResponseController(oldest.w).SetWriteDeadline(time.Unix(0, 1))
	}
	o.size, a.element = o.size+size, o.answers.PushBack(a)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.remove(a); o.cut[w] == a {
			delete(o.cut, w)
		}
	}
}

// Extend gives a long answer until deadline for its next piece, unless it has been cut off.
func (o *Outbox) Extend(w http.ResponseWriter, deadline time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.cut[w] == nil {
		_ = http.NewResponseController(w).SetWriteDeadline(deadline) // a writer without deadlines has none to extend
	}
}

func (o *Outbox) remove(a *answer) {
	o.answers.Remove(a.element)
	o.size, a.size = o.size-a.size, 0
}
