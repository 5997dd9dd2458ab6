// Gocron is a scheduler of which any number of copies run, while each tick's job
// runs in only one. adapters.go has the two ways to plug the locks into gocron.
//
//	go run ./examples/gocron -lock zk://127.0.0.1:2181 -every 10s
//	go run ./examples/gocron -lock zk://127.0.0.1:2181 -every 10s -elect
//
// gocron cannot end a job whose lock is lost. A job that must stop then should
// call Mutex.Once itself, and needs neither adapter.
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

	"github.com/go-co-op/gocron/v2"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

func main() {
	lockURL := flag.String("lock", "redis://127.0.0.1:6379", "URL of the lock server")
	every := flag.Duration("every", time.Second, "time between ticks")
	elect := flag.Bool("elect", false, "let a leader run all jobs, instead of locking each")
	flag.Parse()
	if err := run(*lockURL, *every, *elect); err != nil {
		log.Fatal(err)
	}
}

func run(lockURL string, every time.Duration, elect bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	locks, err := dial.Open(ctx, lockURL)
	if err != nil {
		return err
	}
	defer locks.Close()
	return schedule(ctx, locks, every, elect, func() { fmt.Println("job at", time.Now().Format(time.TimeOnly)) })
}

// schedule runs job until ctx ends.
func schedule(ctx context.Context, locks *lock.Client, every time.Duration, elect bool, job func()) error {
	option := gocron.WithDistributedLocker(locker{locks, every})
	if elect {
		// A term outlasts ctx until the scheduler has shut down, so no successor starts beside its last job.
		standing, resign := context.WithCancel(context.WithoutCancel(ctx))
		defer resign()
		e := elector{locks.Election("schedulers")}
		option = gocron.WithDistributedElector(e)
		go func() {
			if err := e.stand(standing, fmt.Sprint("scheduler-", os.Getpid())); standing.Err() == nil {
				log.Print("out of the race: ", err)
			}
		}()
	}
	scheduler, err := gocron.NewScheduler(option)
	if err != nil {
		return err
	}
	if _, err := scheduler.NewJob(gocron.DurationJob(every), gocron.NewTask(job), gocron.WithName("report")); err != nil {
		return err
	}
	scheduler.Start()
	<-ctx.Done()
	return scheduler.Shutdown()
}
