package cluster_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// A line is both ends of one connection through a link.
type line struct {
	*testing.T
	link           *cluster.Link
	client, server net.Conn
}

func connect(t *testing.T) line {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	clustertest.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	l := line{T: t, link: clustertest.Link(t, listener.Addr().String())}
	l.client, err = net.Dial("tcp", l.link.Addr)
	clustertest.Check(t, err)
	l.server, err = listener.Accept()
	clustertest.Check(t, err)
	t.Cleanup(func() { l.client.Close(); l.server.Close() })
	return l
}

func (l line) send(from net.Conn, text string) {
	l.Helper()
	_, err := io.WriteString(from, text)
	clustertest.Check(l.T, err)
}

func (l line) expect(at net.Conn, want string) {
	l.Helper()
	got := make([]byte, len(want))
	clustertest.Check(l.T, at.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadFull(at, got); err != nil || string(got) != want {
		l.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func (l line) expectError(at net.Conn, within time.Duration, want error) {
	l.Helper()
	clustertest.Check(l.T, at.SetReadDeadline(time.Now().Add(within)))
	if n, err := at.Read(make([]byte, 1)); !errors.Is(err, want) {
		l.Fatalf("read %d bytes, %v; want %v", n, err, want)
	}
}

func (l line) expectSilence(at net.Conn) {
	l.Helper()
	l.expectError(at, 100*time.Millisecond, os.ErrDeadlineExceeded)
}

func TestLinkCountsWhatItCarries(t *testing.T) {
	l := connect(t)
	l.send(l.client, "request")
	l.expect(l.server, "request")
	l.send(l.server, "reply")
	l.expect(l.client, "reply")
	if got, want := l.link.Traffic(), (cluster.Traffic{Connections: 1, Sent: 7, Received: 5}); got != want {
		t.Fatalf("traffic = %+v, want %+v", got, want)
	}
}

func TestBlackHoleHidesDataAndClosingUntilHealed(t *testing.T) {
	l := connect(t)
	l.link.BlackHole()
	l.send(l.client, "late")
	l.client.Close()
	l.expectSilence(l.server)
	clustertest.Check(t, l.link.Heal())
	l.expect(l.server, "late")
	l.expectError(l.server, time.Minute, io.EOF)
}

func TestDroppedRepliesLeaveRequestsAlone(t *testing.T) {
	l := connect(t)
	l.link.DropReplies()
	l.send(l.server, "lost")
	l.send(l.client, "request")
	l.expect(l.server, "request")
	l.server.Close() // the end of a stream follows its data, so the reply has been dropped by then
	l.expectError(l.client, time.Minute, io.EOF)
}

func TestLoseReplyTakesOnlyTheMatchingOne(t *testing.T) {
	l := connect(t)
	lost := l.link.LoseReply(func(request []byte) bool { return bytes.Contains(request, []byte("write")) })
	l.send(l.client, "read")
	l.expect(l.server, "read")
	l.send(l.server, "value")
	l.expect(l.client, "value")
	l.send(l.client, "write")
	l.expect(l.server, "write")
	l.send(l.server, "done")
	<-lost
	l.expectError(l.client, time.Minute, syscall.ECONNRESET)
}

func TestRefusingLinkResetsAndThenListensAgain(t *testing.T) {
	l := connect(t)
	l.link.Refuse()
	l.expectError(l.client, time.Minute, syscall.ECONNRESET)
	if err := cluster.Listening(l.link.Addr)(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dial: %v", err)
	}
	clustertest.Check(t, l.link.Heal())
	clustertest.Check(t, cluster.Listening(l.link.Addr)(t.Context()))
}

func TestDelayAppliesInEachDirection(t *testing.T) {
	const delay = 30 * time.Millisecond
	l := connect(t)
	l.link.Delay(delay)
	start := time.Now()
	l.send(l.client, "ping")
	l.expect(l.server, "ping")
	l.send(l.server, "pong")
	l.expect(l.client, "pong")
	if took := time.Since(start); took < 2*delay {
		t.Fatalf("the round trip took %v", took)
	}
}
