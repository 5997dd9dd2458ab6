package shop

import (
	"context"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/lock/fence"
)

// A guard runs work under the lock of one sale. token is 0 unless the lock has
// fencing tokens.
type guard func(ctx context.Context, sale string, work func(token int64) error) error

// naive is the handler that everyone writes first. It is right exactly when
// its guard lets one buyer in at a time.
type naive struct {
	stock  *redis.Client
	guard  guard
	fenced *fence.Script // nil if the write is not fenced
}

func newNaive(ctx context.Context, design Design, replica string, servers Servers) (sell, error) {
	guard, err := newGuard(ctx, design, servers)
	// With no timeout, a frozen replica goes on where it stopped.
	options := &redis.Options{Addr: servers.Redis, ClientName: keyPrefix + replica, ReadTimeout: -1, WriteTimeout: -1}
	n := naive{stock: redis.NewClient(options), guard: guard}
	if design == FencedMutex {
		n.fenced = fence.NewRedis(n.stock).Script(`return redis.call("MSET", KEYS[1], ARGV[1], KEYS[2], ARGV[2])`)
	}
	return n.sell, err
}

func (n naive) sell(r *http.Request, sale string) (order rig.Order, err error) {
	ctx := context.WithoutCancel(r.Context())
	err = n.guard(ctx, sale, func(token int64) error {
		left, counter, err := readStock(ctx, n.stock, sale)
		if err != nil {
			return err
		}
		if left <= 0 {
			return errSoldOut
		}
		order = newOrder(counter+1, left)
		return n.write(ctx, sale, token, left-1, counter+1)
	})
	return order, err
}

func (n naive) write(ctx context.Context, sale string, token, left, counter int64) error {
	if n.fenced != nil {
		return n.fenced.Run(ctx, token, []string{stockKey(sale), counterKey(sale)}, left, counter).Err()
	}
	return n.stock.MSet(ctx, stockKey(sale), left, counterKey(sale), counter).Err()
}
