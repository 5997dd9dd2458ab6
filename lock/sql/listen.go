package sql

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

// listenLinger is how long the listener stays subscribed after the last wait has ended.
const listenLinger = time.Second

// errCannotListen means that trying again is no use. Behind a pooler, LISTEN
// would only send our notifications to its other clients.
var errCannotListen = errors.New("notifications cannot reach this connection")

// listen receives PostgreSQL's notifications while somebody waits. It does so on
// the kept connection, whenever no call is using that.
func (l *lease) listen() {
	for l.backend.dialect.notifyFormat != "" && l.life.Err() == nil {
		if !l.watches.awaitSleeper(l.life, time.Hour) {
			continue
		}
		var err error
		for err == nil && l.watches.awaitSleeper(l.life, listenLinger) {
			err = l.connections.whileIdle(l.life, l.receiveNotifications)
		}
		l.watches.setListening(false)
		_ = l.connections.whileIdle(l.life, l.unsubscribe) // a failure closes the connection, which does as well
		if errors.Is(err, errCannotListen) {
			return
		} else if err != nil {
			sleep.For(l.life, time.Second)
		}
	}
}

// receiveNotifications passes on those that came during calls, and then new ones until idle ends.
func (l *lease) receiveNotifications(idle context.Context, s *session) error {
	if !s.listening {
		if err := l.subscribe(s); err != nil {
			return err
		}
		l.watches.setListening(true)
	}
	var taken bool // by an OnNotification hook of the pool's owner
	err := s.withPgx(idle, func(conn *pgx.Conn) error {
		defer interruptOn(idle, conn.PgConn())()
		for {
			notification, err := conn.WaitForNotification(context.Background())
			if notification != nil {
				l.watches.notified(notification.Payload)
				continue
			}
			if taken = err == nil; idle.Err() != nil && !conn.IsClosed() {
				return nil
			}
			return err
		}
	})
	if taken {
		return errCannotListen
	}
	return err
}

func (l *lease) subscribe(s *session) error {
	ctx, cancel := context.WithTimeout(l.life, l.callLimit())
	defer cancel()
	if err := s.prepare(ctx); err != nil {
		return err
	}
	if s.pooled {
		return errCannotListen
	}
	// The server keeps notifications until every listener has read them: it must drop us if we freeze.
	s.listening = true
	_, err := s.sendPostgres(ctx, "SET tcp_user_timeout = '30s'; LISTEN ticketlock")
	return err
}

func (l *lease) unsubscribe(_ context.Context, s *session) error {
	if !s.listening {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.life, l.callLimit())
	defer cancel()
	s.listening = false
	_, err := s.sendPostgres(ctx, "UNLISTEN ticketlock; RESET tcp_user_timeout")
	return err
}

// notified takes a notification's payload: the id of a claim that has changed, "ID@INSTANCE"
// for one that heads its queue on that server, or the stripe of a value.
func (ws *watches) notified(payload string) {
	if id, instance, ok := strings.Cut(payload, "@"); ok {
		ws.announced(head{id, instance})
	} else if isID(payload) {
		ws.claimChanged(payload)
	} else if stripe, err := strconv.Atoi(payload); err == nil {
		ws.valueChanged(stripe)
	}
}

// awaitSleeper reports whether somebody waits now, or starts to within the limit.
func (ws *watches) awaitSleeper(ctx context.Context, limit time.Duration) bool {
	for over := time.After(limit); ws.empty(); {
		select {
		case <-ws.added:
		case <-over:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return ctx.Err() == nil
}

func (ws *watches) empty() bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return len(ws.topics) == 0
}

func (ws *watches) setListening(on bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.listening = on
	for _, w := range ws.topics {
		ws.readWithin(w, 0) // a notification may have been missed
	}
}
