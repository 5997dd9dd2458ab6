package redis

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/internal/expiry"
)

// sighting is another lease as a script last saw it: see lua/leases.lua.
type sighting = expiry.Sighting[string]

// observe starts to time the sightings in a reply, and returns how soon the first is due.
func (l *lease) observe(reply []any) time.Duration {
	sightings := make([]sighting, 0, len(reply)/3)
	for s := range slices.Chunk(reply, 3) {
		sightings = append(sightings, sighting{Lease: text(s[0]), Stamp: number(s[1]), Left: microseconds(s[2])})
	}
	return l.others.Observe(sightings...)
}

// expireDue ends the leases that this client has seen go unrenewed for their whole length.
func (l *lease) expireDue(ctx context.Context) error {
	due := l.others.TakeDue()
	if len(due) == 0 {
		return nil
	}
	err := l.run(ctx, expireScript, appendSightings(nil, due)...).Err()
	if err != nil {
		l.others.Observe(due...)
	} else {
		l.listener.recheck(topic{claim: pauseKey}) // the end of a pause sends no message
	}
	return err
}

func appendSightings(args []any, sightings []sighting) []any {
	for _, s := range sightings {
		args = append(args, s.Lease, s.Stamp, (s.Left + time.Microsecond - 1).Microseconds())
	}
	return args
}
