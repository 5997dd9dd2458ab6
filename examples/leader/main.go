// Leader is a worker of which any number of copies run and only one works. When
// that one stops, crashes or is cut off, the next takes over.
//
//	go run ./examples/leader -lock zk://127.0.0.1:2181 -id worker-1
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/ticketlock/ticketlock/lock/dial"
)

func main() {
	lockURL := flag.String("lock", "redis://127.0.0.1:6379", "URL of the lock server")
	id := flag.String("id", fmt.Sprint("worker-", os.Getpid()), "name by which others know this worker")
	every := flag.Duration("every", time.Second, "pause between jobs")
	flag.Parse()
	if err := run(*lockURL, *id, *every); err != nil {
		log.Fatal(err)
	}
}

func run(lockURL, id string, every time.Duration) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	locks, err := dial.Open(ctx, lockURL)
	if err != nil {
		return err
	}
	defer locks.Close()

	fmt.Println("standing by")
	err = locks.Election("workers").Run(ctx, id, func(ctx context.Context) error { return work(ctx, every) })
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// work goes on until its context ends, which is before another worker can lead.
func work(ctx context.Context, every time.Duration) error {
	for ctx.Err() == nil {
		fmt.Println("job at", time.Now().UTC().Format(time.RFC3339Nano))
		select {
		case <-time.After(every):
		case <-ctx.Done():
		}
	}
	return nil
}
