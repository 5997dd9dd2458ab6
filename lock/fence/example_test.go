package fence_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
	"github.com/ticketlock/ticketlock/lock/fence"
)

// This takes one off the stock in Redis. If the process freezes between the
// read and the write, and another holder has come since, the write fails.
func ExampleRedis() {
	ctx := context.Background()
	locks, err := dial.Open(ctx, os.Getenv("LOCK_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer locks.Close()
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()
	guard := fence.NewRedis(client)

	err = locks.Mutex("stock").Do(ctx, func(ctx context.Context) error {
		token := lock.Held(ctx).Token()
		left, err := guard.Do(ctx, token, "GET", "stock").Int()
		if err != nil || left == 0 {
			return err
		}
		return guard.Do(ctx, token, "SET", "stock", left-1).Err()
	})
	if err != nil {
		log.Panic(err)
	}
}

// This takes one off the stock in PostgreSQL, unless a later holder has already
// been there.
func ExampleSQL() {
	ctx := context.Background()
	locks, err := dial.Open(ctx, os.Getenv("LOCK_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer locks.Close()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()
	guard, err := fence.NewSQL(ctx, db, fence.PostgreSQL)
	if err != nil {
		log.Panic(err)
	}

	err = locks.Mutex("stock").Do(ctx, func(ctx context.Context) error {
		return guard.Do(ctx, "stock", lock.Held(ctx).Token(), func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE stock SET remaining = remaining - 1 WHERE remaining > 0`)
			return err
		})
	})
	if err != nil {
		log.Panic(err)
	}
}
