package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// cycle takes and frees one lock.
type cycle func(name string) error

// BenchmarkLockAndUnlock sets the backend beside a plain lease row, on the same server.
func BenchmarkLockAndUnlock(b *testing.B) {
	for _, kind := range []struct {
		name    string
		create  func(testing.TB) database
		connect func(testing.TB, database) cycle
	}{{"PostgreSQL", postgres, ours}, {"LeaseRow", postgres, leaseRow}, {"MariaDB", mariadb, ours}} {
		for _, load := range []struct{ clients, each, names int }{{1, 1, 1}, {8, 1, 1}, {4, 16, 1}, {4, 16, 64}} {
			b.Run(fmt.Sprintf("%s/%dx%d/names=%d", kind.name, load.clients, load.each, load.names), func(b *testing.B) {
				d, cycles := kind.create(b), make([]cycle, load.clients)
				for i := range cycles {
					cycles[i] = kind.connect(b, d)
				}
				race(b, cycles, load.each, load.names)
			})
		}
	}
}

func race(b *testing.B, clients []cycle, each, names int) {
	var done atomic.Int64
	var all sync.WaitGroup
	b.ResetTimer()
	for i := range len(clients) * each {
		all.Go(func() {
			for name := fmt.Sprint("name/", i%names); done.Add(1) <= int64(b.N); {
				if err := clients[i/each](name); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "holds/s")
}

func ours(t testing.TB, d database) cycle {
	c := d.client(t)
	return func(name string) error {
		h, err := c.Mutex(name).Lock(context.Background())
		if err != nil {
			return err
		}
		return h.Unlock()
	}
}

func leaseRow(t testing.TB, d database) cycle {
	db := d.pool(t)
	db.SetMaxIdleConns(16)
	execute(t, db, "CREATE TABLE IF NOT EXISTS locks (name text PRIMARY KEY, owner bigint, expires timestamptz)")
	const take = `INSERT INTO locks VALUES ($1, $2, now() + '10s') ON CONFLICT (name)
		DO UPDATE SET owner = $2, expires = excluded.expires WHERE locks.expires < now() RETURNING owner`
	return func(name string) error {
		for owner := rand.Int64(); ; time.Sleep(rand.N(20 * time.Millisecond)) {
			err := db.QueryRow(take, name, owner).Scan(&owner)
			if err == nil {
				_, err = db.Exec("DELETE FROM locks WHERE name = $1 AND owner = $2", name, owner)
			}
			if !errors.Is(err, sql.ErrNoRows) {
				return err
			}
		}
	}
}
