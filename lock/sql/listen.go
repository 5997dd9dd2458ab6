package sql

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
)

// minPoolToListen is the smallest pool that can spare a connection for listening.
const minPoolToListen = 8

// errCannotListen means that trying again is no use. Behind a pooler, LISTEN
// would only send our notifications to its other clients.
var errCannotListen = errors.New("notifications cannot reach this connection")

// listen keeps a connection open for notifications, from the first time that somebody waits.
func (l *lease) listen() {
	b := l.backend
	if limit := b.db.Stats().MaxOpenConnections; b.dialect.listen == nil || 0 < limit && limit < minPoolToListen {
		return
	}
	select {
	case <-l.watches.needed:
	case <-l.life.Done():
		return
	}
	for {
		err := b.connected(l.life, func(ctx context.Context, s session) error {
			defer discard(s.conn)
			return s.listen(ctx, s.conn, l.watches)
		})
		if errors.Is(err, errCannotListen) || !sleep.For(l.life, time.Second) {
			return
		}
	}
}

// heard takes a notification's payload: the id of a claim, or the stripe of a value.
func (ws *watches) heard(payload string) {
	if isID(payload) {
		ws.claimChanged(payload)
	} else if stripe, err := strconv.Atoi(payload); err == nil {
		ws.valueChanged(stripe)
	}
}

func (ws *watches) setListening(on bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.listening = on
	for _, w := range ws.topics {
		ws.readWithin(w, 0) // something may have gone unheard
	}
}
