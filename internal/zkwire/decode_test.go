package zkwire

import (
	"bufio"
	"bytes"
	"errors"
	"testing"
)

func replyFrame(xid int32, code Code, body func(*encoder)) []byte {
	var e encoder
	e.frame(func() {
		e.int32(xid)
		e.int64(7)
		e.int32(int32(code))
		body(&e)
	})
	return e.out
}

// FuzzReplies feeds a connection that waits for one reply of each kind. Whatever
// comes, every request must end, and no result may hold more than was sent.
func FuzzReplies(f *testing.F) {
	stat := func(e *encoder) { e.out = append(e.out, make([]byte, 68)...) }
	ops := []Op{
		Get("/a").Watched(), Children("/a").Watched(), Transaction(Create("/a", nil, Ephemeral, nil), Set("/a", nil, 0)),
		Exists("/a").Watched(), Create("/a", nil, Container, nil), Ephemerals(), Delete("/a", 0),
	}
	for first, body := range []func(*encoder){
		func(e *encoder) { e.string("data"); stat(e) },
		func(e *encoder) { e.int32(2); e.string("x"); e.string("y") },
		func(e *encoder) {
			e.partHeader(opCreate, false)
			e.string("/a")
			e.partHeader(opSetData, false)
			stat(e)
		},
		stat,
		func(e *encoder) { e.string("/a"); stat(e) },
		func(e *encoder) { e.int32(1 << 30) },
	} {
		event := replyFrame(eventXid, 0, func(e *encoder) { e.int32(int32(nodeDeleted)); e.int32(3); e.string("/a") })
		f.Add(uint8(first), bytes.Join([][]byte{replyFrame(1, 0, body), event, replyFrame(2, ErrNoNode, stat)}, nil))
	}
	f.Fuzz(func(t *testing.T, first uint8, stream []byte) {
		c, in := newConn(nil), bufio.NewReaderSize(bytes.NewReader(stream), 64)
		b := c.send(ops[int(first)%len(ops):])
		for {
			if d, err := readFrame(in, 1<<16); err != nil || c.receive(&d) != nil {
				break
			}
		}
		c.abandon(ErrConnectionLoss)
		<-b.done
		for i, r := range b.results {
			if len(r.Data)+len(r.Path)+4*len(r.Names) > len(stream) || r.Watch.Standing() || b.ops[i].watch != (r.Watch != nil) {
				t.Errorf("result %d = %+v", i, r)
			}
		}
	})
}

func TestOnlyAVerdictCountsAsRejected(t *testing.T) {
	for _, err := range []error{nil, errors.New("other"), ErrConnectionLoss, ErrSessionExpired, ErrSessionMoved, Code(-999)} {
		if Rejected(err) || Permanent(err) {
			t.Errorf("%v is taken for a verdict", err)
		}
	}
}
