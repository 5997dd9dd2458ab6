// Ordernumbers prints order numbers that no other copy of it ever prints: the
// time in UTC, then a sequence of five digits.
//
//	go run ./examples/ordernumbers -lock zk://127.0.0.1:2181 -redis 127.0.0.1:6379 -count 5
//
// The last number is kept in Redis, so numbers rise even if the clocks disagree.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
	"github.com/ticketlock/ticketlock/lock/fence"
)

const lastKey = "orders:last-number"

func main() {
	lockURL := flag.String("lock", "redis://127.0.0.1:6379", "URL of the lock server")
	redisAddr := flag.String("redis", "127.0.0.1:6379", "address of the Redis that keeps the last number")
	count := flag.Int("count", 1, "how many numbers to print")
	flag.Parse()
	if err := run(context.Background(), *lockURL, *redisAddr, *count); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, lockURL, redisAddr string, count int) error {
	locks, err := dial.Open(ctx, lockURL)
	if err != nil {
		return err
	}
	defer locks.Close()
	client := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer client.Close()
	store := fence.NewRedis(client)

	for range count {
		var number int64
		err := locks.Mutex("order-numbers").Do(ctx, func(ctx context.Context) (err error) {
			number, err = next(ctx, store, lock.Held(ctx).Token())
			return err
		})
		if err != nil {
			return err
		}
		fmt.Println(number)
	}
	return nil
}

func next(ctx context.Context, store *fence.Redis, token int64) (int64, error) {
	last, err := store.Do(ctx, token, "GET", lastKey).Int64()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, err
	}
	firstOfThisSecond, err := strconv.ParseInt(time.Now().UTC().Format("20060102150405")+"00001", 10, 64)
	if err != nil {
		return 0, err
	}
	number := max(firstOfThisSecond, last+1)
	return number, store.Do(ctx, token, "SET", lastKey, number).Err()
}
