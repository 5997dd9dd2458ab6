package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// open stands for dial.Open(ctx, "zk://...").
func open() (context.Context, *lock.Client) {
	ctx := context.Background()
	locks, err := lock.New(ctx, memory.New())
	check(err)
	return ctx, locks
}

func ExampleMutex() {
	ctx, locks := open()
	defer locks.Close()

	check(locks.Mutex("orders/42").Do(ctx, func(ctx context.Context) error {
		// Pass ctx to all that the work calls: it ends if the lock is lost.
		fmt.Println("holding", lock.Held(ctx).Name())
		return nil
	}))
	// Output: holding orders/42
}

func ExampleMutex_Once() {
	ctx, locks := open()
	defer locks.Close()

	for range 2 {
		ran, err := locks.Mutex("settle").Once(ctx, "2027-01-15", func(context.Context) error { return nil })
		check(err)
		fmt.Println("ran:", ran)
	}
	// Output:
	// ran: true
	// ran: false
}

func ExampleHold() {
	ctx, locks := open()
	defer locks.Close()

	waiting, cancel := context.WithTimeout(ctx, 5*time.Second) // bounds the wait, not the hold
	defer cancel()
	first, err := locks.Mutex("report").Lock(waiting)
	check(err)
	_, err = locks.Mutex("report").TryLock(ctx)
	fmt.Println("busy:", errors.Is(err, lock.ErrBusy))
	check(first.Unlock())

	second, err := locks.Mutex("report").TryLock(ctx)
	check(err)
	fmt.Println("the token rose:", second.Token() > first.Token())
	check(second.Unlock())
	// Output:
	// busy: true
	// the token rose: true
}

func ExampleReentrantMutex() {
	ctx, locks := open()
	defer locks.Close()

	account := locks.ReentrantMutex("accounts/7")
	debit := func(ctx context.Context) error {
		return account.Do(ctx, func(context.Context) error {
			fmt.Println("debited")
			return nil
		})
	}
	check(debit(ctx))             // takes the lock
	check(account.Do(ctx, debit)) // enters it, since the context carries the hold
	// Output:
	// debited
	// debited
}

func ExampleRWMutex() {
	ctx, locks := open()
	defer locks.Close()

	timetable := locks.RWMutex("timetable")
	hold, err := timetable.Lock(ctx)
	check(err)
	fmt.Println("writing")
	check(hold.Downgrade(ctx))
	check(timetable.RDo(ctx, func(context.Context) error {
		fmt.Println("reading, beside the former writer")
		return nil
	}))
	check(hold.Unlock())
	// Output:
	// writing
	// reading, beside the former writer
}

func ExampleSemaphore() {
	ctx, locks := open()
	defer locks.Close()

	printers := locks.Semaphore("printers", 3)
	hold, err := printers.Acquire(ctx, 2)
	check(err)
	_, err = printers.TryAcquire(ctx, 2)
	fmt.Println(err)
	check(hold.Unlock())
	// Output: lock "printers": lock is busy
}

func ExampleMultiMutex() {
	ctx, locks := open()
	defer locks.Close()

	// A transfer the other way may run at the same time, without deadlock.
	check(locks.MultiMutex("accounts/9", "accounts/7").Do(ctx, func(_ context.Context, hold *lock.MultiHold) error {
		fmt.Println("holding both:", hold.Token("accounts/7") > 0 && hold.Token("accounts/9") > 0)
		return nil
	}))
	// Output: holding both: true
}

func ExampleElection() {
	ctx, locks := open()
	defer locks.Close()

	election := locks.Election("scheduler")
	term, err := election.Campaign(ctx, "10.0.0.5:8080")
	check(err)
	for leader, err := range election.Observe(ctx) {
		check(err)
		if leader.ID == "" {
			fmt.Println("nobody leads")
			break
		}
		fmt.Println(leader.ID, "leads")
		check(term.Resign())
	}
	// Output:
	// 10.0.0.5:8080 leads
	// nobody leads
}

func ExampleEvent() {
	ctx, locks := open()
	defer locks.Close()

	migrated := locks.Event("schema/v7")
	var migration sync.WaitGroup
	migration.Go(func() {
		fmt.Println("migrating")
		check(migrated.Set(ctx))
	})
	check(migrated.Wait(ctx))
	fmt.Println("serving")
	migration.Wait()
	// Output:
	// migrating
	// serving
}

func ExampleLatch() {
	ctx, locks := open()
	defer locks.Close()

	loaded := locks.Latch("import/shards", 3)
	var shards sync.WaitGroup
	for range 3 {
		shards.Go(func() { check(loaded.CountDown(ctx)) })
	}
	check(loaded.Wait(ctx))
	fmt.Println("all shards are loaded")
	shards.Wait()
	check(loaded.Delete(ctx))
	// Output: all shards are loaded
}

func ExampleBarrier() {
	ctx, locks := open()
	defer locks.Close()

	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			fmt.Println("ready")
			check(locks.Barrier("start", 2).Wait(ctx))
			fmt.Println("go")
		})
	}
	workers.Wait()
	// Output:
	// ready
	// ready
	// go
	// go
}

func ExampleClient_Break() {
	ctx, locks := open()
	defer locks.Close()

	stuck, err := locks.Mutex("nightly").Lock(ctx)
	check(err)
	context.AfterFunc(stuck.Context(), func() { _ = stuck.Unlock() })

	claims, err := locks.Inspect(ctx, "nightly")
	check(err)
	check(locks.Break(ctx, "nightly", claims[0].Token))
	fmt.Println(context.Cause(stuck.Context()))
	// Output: lock was lost: it was broken
}
