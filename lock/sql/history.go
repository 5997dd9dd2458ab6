package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// A server can forget commits: in a failover, or in a crash if it does not flush
// them. Those whose claims it forgot go on holding until their leases end. So the
// database records which server it was last on, and the first client to find it on
// another starts a pause. The pause is a lease that nobody renews, and that ends as
// any dead lease does. Until then, it stands at the head of every queue.

const (
	// historyName is the value that holds the record. No user's name has a control character.
	historyName = "\x00history"
	// serialJump is added to all serials at a pause. Serials follow the clock, so
	// it covers the ones that were lost if the new server's clock is behind by less
	// than this, or else if the lost commits span less than this.
	serialJump = 10 * time.Minute
)

// history is the record. Its JSON is part of the stored format.
type history struct {
	Lineage    string  `json:"lineage"`    // changes in a failover, but not in a restart
	Started    int64   `json:"started"`    // changes in a restart
	Forgetful  bool    `json:"forgetful"`  // commits may be missing after a restart
	Replicated bool    `json:"replicated"` // there has been a replica to fail over to
	Pause      leaseID `json:"pause"`      // the latest pause, or 0
}

// server is what a lease knows of the server. It is never changed once stored.
type server struct {
	history
	// instance is cheap to query, and changes whenever the lineage does. Statements
	// compare it, since a pooler or proxy can change servers under an open connection.
	instance    int64
	synchronous bool // commits wait for a standby, and that wait can be cancelled
	promoted    bool // it has been a replica
	paused      bool
}

// isServer is the condition that a statement runs on the known server, which is still the primary.
func (d *dialect) isServer(known *server) string {
	return fmt.Sprintf("%s = %d AND %s", d.instance, known.instance, d.writable)
}

// checkServer is for when the server may have changed.
func (l *lease) checkServer(ctx context.Context, s *session) error {
	if err := s.checkSettings(ctx); err != nil {
		s.failed = true // the next connection may reach the new primary
		return err
	}
	return l.checkHistory(ctx, s)
}

// checkHistory brings l.server and the record up to date. It starts again whenever
// another goroutine or client has changed either meanwhile.
func (l *lease) checkHistory(ctx context.Context, s *session) error {
	for {
		before := l.server.Load()
		current, recorded, err := s.updateHistory(ctx, l.backend.maxTTL)
		if err != nil {
			return err
		}
		if !recorded {
			continue
		}
		// A pause that we have seen end does not come back, but in a failover that starts another.
		if before == nil || before.paused || before.Pause != current.Pause {
			if current.paused, err = l.isPaused(ctx, s, current.Pause); err != nil {
				return err
			}
		}
		if l.server.CompareAndSwap(before, &current) {
			s.checked = true
			return nil
		}
	}
}

// updateHistory compares the server with the record, starts a pause if it may have
// forgotten commits, and updates the record. It reports false if it lost a race for that.
func (s *session) updateHistory(ctx context.Context, maxTTL time.Duration) (current server, recorded bool, err error) {
	if err := s.scan(ctx, s.describeServer, &current.instance, &current.Lineage, &current.Started,
		&current.Forgetful, &current.Replicated, &current.promoted, &current.synchronous); err != nil {
		return current, false, err
	}
	old, version, err := s.loadHistory(ctx)
	if err != nil {
		return current, false, err
	}
	current.Pause, current.Replicated = old.Pause, current.Replicated || current.promoted || old.Replicated
	if current.history == old {
		return current, true, nil
	}
	if current.mayHaveForgotten(old) {
		if current.Pause, err = s.startPause(ctx, maxTTL); err != nil {
			return current, false, err
		}
	}
	data, err := json.Marshal(current.history)
	if err == nil {
		recorded, err = s.swap(ctx, historyName, version, data)
	}
	return current, recorded, err
}

func (current *server) mayHaveForgotten(old history) bool {
	if old.Lineage == "" { // the database may be new, or the record may be among what was lost
		return current.promoted || current.Forgetful
	}
	return current.Lineage != old.Lineage || current.Started != old.Started && (old.Forgetful || current.Forgetful)
}

// loadHistory returns the zero history if there is no record.
func (s *session) loadHistory(ctx context.Context) (h history, version int64, err error) {
	value, err := s.load(ctx, historyName)
	if err == nil && value.Version != 0 && json.Unmarshal(value.Data, &h) != nil {
		h = history{Lineage: "unreadable"} // matches no server
	}
	return h, value.Version, err
}

// startPause inserts a lease as long as any that may have been lost, and raises
// the serials above any that may have been.
func (s *session) startPause(ctx context.Context, maxTTL time.Duration) (leaseID, error) {
	leases, err := s.leaseRows(ctx, "TRUE")
	if err != nil {
		return 0, err
	}
	var latest int64 // the latest time that this server knows of, by its own clock or its predecessor's
	if err := s.scan(ctx, "SELECT GREATEST(COALESCE(MAX(serial), 0), "+s.now+") FROM ticketlock_stripes", &latest); err != nil {
		return 0, err
	}
	length := maxTTL
	for _, r := range leases { // those from before the server had a replica may be longer
		length, latest = max(length, r.length(0)), max(latest, r.expires)
	}
	if _, err := s.write(ctx, s.raiseSerials, latest+serialJump.Microseconds()); err != nil {
		return 0, err
	}
	return s.insertLease(ctx, length)
}

// pauseRow returns the pause's lease, if it has not ended.
func (s *session) pauseRow(ctx context.Context, pause leaseID) ([]leaseRow, error) {
	if pause == 0 {
		return nil, nil
	}
	return s.leaseRows(ctx, "id = "+pause.literal())
}

func (l *lease) isPaused(ctx context.Context, s *session, pause leaseID) (bool, error) {
	rows, err := s.pauseRow(ctx, pause)
	l.observe(rows...)
	return len(rows) > 0, err
}

// refreshPause returns known, or a successor in which the pause has ended.
func (l *lease) refreshPause(ctx context.Context, s *session, known *server) (*server, error) {
	if !known.paused {
		return known, nil
	}
	if paused, err := l.isPaused(ctx, s, known.Pause); paused || err != nil {
		return known, err
	}
	resumed := *known
	resumed.paused = false
	l.server.CompareAndSwap(known, &resumed)
	return &resumed, nil
}
