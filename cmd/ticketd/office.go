package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/metrics"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// openOffice opens the office with its witness and its lock client, and returns
// the function that closes them.
func (s *server) openOffice(ctx context.Context, store ledger.Store, log *slog.Logger, meters *metrics.Metrics) (*office.Office, func(), error) {
	places, err := s.witnessPlaces(ctx, store, log)
	if err != nil {
		return nil, nil, err
	}
	dialer := lockDialer{s.lockServer(), log, meters.Trace()}
	locks, err := dialer.dialOnce(ctx)
	if err != nil {
		return nil, nil, err
	}
	sales := office.New(store, locks, office.Options{
		MemoryBudget: int64(s.memory), Witness: places, RequireWitness: !s.acceptLostWrites, Log: log, Observer: meters,
	})
	var dialing sync.WaitGroup
	ctx, stopDialing := context.WithCancel(ctx)
	if locks == nil {
		dialing.Go(func() { sales.UseLocks(dialer.redial(ctx)) })
	}
	return sales, func() {
		stopDialing()
		dialing.Wait()
		sales.Close()
		if locks := sales.Locks(); locks != nil {
			locks.Close()
		}
	}, nil
}

// A byteSize is a flag such as 512MiB or 2GB.
type byteSize int64

func (b *byteSize) String() string { return humanize.IBytes(uint64(*b)) }
func (b *byteSize) Type() string   { return "size" }

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < humanize.MByte || size > humanize.PiByte {
		return fmt.Errorf("%q is not a size of at least 1MB, such as 512MiB or 2GB", text)
	}
	*b = byteSize(size)
	return nil
}
