package outbox

import (
	"net/http"
	"testing"
	"time"
)

// A client notes whether its connection was broken. Its Write calls a function.
type client struct {
	http.ResponseWriter
	broken  bool
	reading func()
}

func (c *client) SetWriteDeadline(t time.Time) error {
	c.broken = t.Before(time.Now())
	return nil
}

func (c *client) Write(p []byte) (int, error) {
	c.reading()
	return len(p), nil
}

func TestTheOldestAnswerMakesRoom(t *testing.T) {
	o := New(100)
	var finished, oldest, second, newest, huge client
	o.Hold(&finished, 90)()
	releaseOldest := o.Hold(&oldest, 40)
	o.Hold(&second, 40)
	o.Hold(&newest, 40)
	if releaseOldest(); finished.broken || !oldest.broken || second.broken || newest.broken || o.size != 80 {
		t.Fatalf("broken: %v %v %v %v; size %d", finished.broken, oldest.broken, second.broken, newest.broken, o.size)
	}
	if o.Hold(&huge, 500)(); huge.broken || !newest.broken || o.size != 0 {
		t.Fatalf("broken: %v %v; size %d", huge.broken, newest.broken, o.size)
	}
}

func TestOnlyALargeAnswerCountsAndOnlyWhileItIsWritten(t *testing.T) {
	o := New(1 << 30)
	for size, want := range map[int]int{100: 0, 1 << 20: 1 << 20} {
		during := -1
		if err := o.Write(&client{reading: func() { during = o.size }}, make([]byte, size)); err != nil || during != want || o.size != 0 {
			t.Errorf("%d bytes counted as %d, and then %d; %v", size, during, o.size, err)
		}
	}
}

func TestAnAnswerThatWasCutOffBetweenTwoPiecesStaysCutOff(t *testing.T) {
	o, slow := New(100), new(client)
	release := o.Hold(slow, 80)
	o.Hold(new(client), 80)()
	if o.Extend(slow, time.Now().Add(time.Minute)); !slow.broken {
		t.Error("the next piece revived the answer")
	}
	if release(); len(o.cut) > 0 {
		t.Error("the outbox still remembers the answer")
	}
}
