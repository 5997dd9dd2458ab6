package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/segmentio/encoding/json"
)

const (
	jsonType = "application/json"
	// answerBudget is the most memory that answers in progress may hold together.
	answerBudget = 128 << 20
	// pieceTime is how long a client has to take each piece of a long answer.
	pieceTime = time.Minute
)

// A call is a request that is being answered.
type call struct {
	// ctx is for calls to the office. That of a GET has the time limit of a read.
	ctx    context.Context
	status int // of the answer, which a handler may change

	api     *API
	w       http.ResponseWriter
	r       *http.Request
	begun   bool    // part of the answer is written
	problem Problem // kept here to spare a refusal an allocation
}

func (c *call) setHeader(name, value string) { c.w.Header().Set(name, value) }

// send writes a whole answer.
func (c *call) send(contentType []string, text []byte) {
	c.w.Header()["Content-Type"] = contentType
	c.w.WriteHeader(c.status)
	_ = c.api.outbox.Write(c.w, text) // a client that has gone cannot be told
}

// write sends one piece of a long answer, and gives the read of the next piece a new time limit.
func (c *call) write(piece []byte) error {
	c.begun = true
	c.api.outbox.Extend(c.w, time.Now().Add(pieceTime))
	if err := c.api.outbox.Write(c.w, piece); err != nil {
		return err
	}
	err := http.NewResponseController(c.w).Flush()
	c.ctx = c.api.reads.context()
	return err
}

// fail answers with a problem. If the answer has begun, it breaks the
// connection, so that part of an answer cannot pass for all of it.
func (c *call) fail(err error, buffer []byte) {
	if c.begun {
		panic(http.ErrAbortHandler)
	}
	c.problem = c.api.problem(err)
	c.sendProblem(buffer)
}

func (c *call) sendProblem(buffer []byte) {
	if c.status = c.problem.Status; c.status == http.StatusServiceUnavailable {
		c.setHeader("Retry-After", "1")
	}
	c.send(c.api.problemType, appendJSON(buffer, &c.problem))
}

func (a *API) writeProblem(w http.ResponseWriter, p Problem) {
	c := call{api: a, w: w, problem: p}
	c.sendProblem(nil)
}

// appendJSON appends a value on a line of its own.
func appendJSON[T any](b []byte, value *T) []byte {
	b, err := json.Append(b, value, 0)
	if err != nil {
		panic(err) // the types of answers always encode
	}
	return append(b, '\n')
}
