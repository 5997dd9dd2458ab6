package redis

import (
	"context"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// page keeps a long listing from holding up the server.
const page = 1000

const pauseNote = "pause: Redis may have forgotten a holder in a restart or failover"

func (l *lease) Names(ctx context.Context, prefix string) (names []string, err error) {
	for from := prefix; ; from = names[len(names)-1] + "\x01" {
		places, err := l.run(ctx, namesScript, prefix, from, page).StringSlice()
		if err != nil {
			return nil, err
		}
		for _, p := range places {
			names = append(names, parsePlace(p).name)
		}
		if len(places) < page {
			return slices.Compact(names), nil
		}
	}
}

func (l *lease) Inspect(ctx context.Context, name string) (records []driver.Record, err error) {
	reply, err := l.run(ctx, inspectScript, name).Slice()
	if err != nil {
		return nil, err
	}
	now, paused := number(reply[0]), number(reply[1]) > 0
	if paused {
		records = append(records, driver.Record{Claim: driver.PauseClaim(), Serial: 1, Note: []byte(pauseNote)})
	}
	for _, element := range reply[2:] {
		marked := text(element)
		p := parsePlace(marked[1:])
		records = append(records, driver.Record{
			Claim: p.Claim, Serial: p.serial(), Note: []byte(p.note), Broken: marked[0] == 'b',
			Age: time.Duration(now-p.serial()) * time.Microsecond, // a serial is the time of joining
		})
	}
	return records, nil
}

func (l *lease) Break(ctx context.Context, name, key string) error {
	return l.run(ctx, breakScript, name, key).Err()
}
