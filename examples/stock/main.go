// Stock sells from a count in Redis, one at a time, until none is left. However
// many copies run, and even if one is frozen between its read and its write,
// nothing is sold twice.
//
//	redis-cli SET stock 100
//	go run ./examples/stock -redis 127.0.0.1:6379
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/fence"
	"github.com/ticketlock/ticketlock/lock/redis"
)

var errSoldOut = errors.New("sold out")

func main() {
	addr := flag.String("redis", "127.0.0.1:6379", "address of the Redis that keeps the stock and the lock")
	ttl := flag.Duration("ttl", lock.DefaultTTL, "length of the lease")
	work := flag.Duration("work", 0, "time to spend between the read and the write")
	flag.Parse()
	if err := run(context.Background(), *addr, *ttl, *work); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr string, ttl, work time.Duration) error {
	client := goredis.NewClient(&goredis.Options{Addr: addr})
	defer client.Close()
	backend, err := redis.New(client)
	if err != nil {
		return err
	}
	locks, err := lock.New(ctx, backend, lock.WithTTL(ttl))
	if err != nil {
		return err
	}
	defer locks.Close()
	store := fence.NewRedis(client)

	for {
		err := locks.Mutex("stock").Do(ctx, func(ctx context.Context) error { return sellOne(ctx, store, work) })
		switch {
		case errors.Is(err, errSoldOut):
			fmt.Println("none left")
			return nil
		case errors.Is(err, fence.ErrStale), errors.Is(err, lock.ErrLost):
			log.Print(err) // the lock has passed on, so queue for it again
		case err != nil:
			return err
		}
	}
}

func sellOne(ctx context.Context, store *fence.Redis, work time.Duration) error {
	token := lock.Held(ctx).Token()
	left, err := store.Do(ctx, token, "GET", "stock").Int()
	switch {
	case errors.Is(err, goredis.Nil):
		return errors.New("the key stock does not exist: run redis-cli SET stock 100")
	case err != nil:
		return err
	case left <= 0:
		return errSoldOut
	}
	fmt.Println("selling", left)
	time.Sleep(work)

	// The write ignores the end of the hold, as one already on its way would. The fence decides.
	if err := store.Do(context.WithoutCancel(ctx), token, "SET", "stock", left-1).Err(); err != nil {
		return err
	}
	fmt.Println("sold", left)
	return nil
}
