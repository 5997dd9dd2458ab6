package plant

import (
	"bytes"
	"net"
)

// Listener returns a seller's listener with the bug in it.
func (b Bug) Listener(l net.Listener) net.Listener {
	if b == WrongSeat {
		return wrongSeatListener{l}
	}
	return l
}

type wrongSeatListener struct{ net.Listener }

func (l wrongSeatListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return wrongSeatConn{conn}, nil
}

type wrongSeatConn struct{ net.Conn }

func (c wrongSeatConn) Write(answer []byte) (int, error) {
	if ofFeed := bytes.Contains(answer, []byte(`"sale_number"`)); ofFeed {
		answer = bytes.ReplaceAll(answer, []byte(`"seat":"1`), []byte(`"seat":"2`))
	}
	return c.Conn.Write(answer)
}
