package bench

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/lock"
)

// recipeWorkloads time every recipe on every backend. They have no peers: the
// contenders are the recipes, and the plain mutex is the one to compare with.
func recipeWorkloads() []Workload {
	var workloads []Workload
	for _, backend := range []string{"memory", "zk", "etcd", "redis", "postgres", "mysql"} {
		workloads = append(workloads, Workload{
			Name: "recipes/" + backend, About: "each recipe, on one name; 4 x 16 workers unless it says otherwise", Unit: "calls",
			Start: func(ctx context.Context, env Env) ([]Contender, error) { return startRecipes(ctx, env, backend) },
		})
	}
	return workloads
}

type recipe struct {
	name  string
	crowd crowd
	run   func(ctx context.Context, locks *lock.Client, name string, section func()) error
}

func startRecipes(ctx context.Context, env Env, backend string) (contenders []Contender, err error) {
	url, err := rig.StartStore(ctx, env.Cluster, backend)
	if err != nil {
		return nil, err
	}
	for _, r := range recipes() {
		if backend == "memory" { // its clients share nothing
			r.crowd.clients, r.crowd.workers = 1, r.crowd.clients*r.crowd.workers
		}
		contender, err := ourContender(ctx, r.name, url, r.crowd, func(locks *lock.Client) guard {
			return func(ctx context.Context, name string, section func()) error { return r.run(ctx, locks, name, section) }
		})
		if contenders = append(contenders, contender); err != nil {
			return contenders, err
		}
	}
	if backend == "zk" {
		contenders[0].WarmUp = jvmWarmUp
	}
	return contenders, nil
}

func recipes() []recipe {
	alone := crowd{clients: 4, workers: 16, names: oneName}
	together, slots := alone, alone
	together.admits, slots.admits = math.MaxInt32, 8
	mutex := func(ctx context.Context, locks *lock.Client, name string, section func()) error {
		return mutexGuard(locks)(ctx, name, section)
	}
	return []recipe{
		{"mutex", alone, mutex},
		{"mutex, 1 x 1", crowd{clients: 1, workers: 1, names: oneName}, mutex},
		{"mutex, 4 x 2,500", crowd{clients: 4, workers: 2500, names: oneName}, mutex},
		{"reentrant, twice", alone, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			m := locks.ReentrantMutex(name)
			return m.Do(ctx, func(ctx context.Context) error { return m.Do(ctx, asWork(section)) })
		}},
		{"read lock", together, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			return locks.RWMutex(name).RDo(ctx, asWork(section))
		}},
		{"semaphore of 8", slots, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			return locks.Semaphore(name, 8).Do(ctx, 1, asWork(section))
		}},
		{"three mutexes", alone, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			return multiMutexGuard(locks, 3)(ctx, name, section)
		}},
		{"election", alone, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			return locks.Election(name).Do(ctx, "candidate", asWork(section))
		}},
		{"event, 1 x 1", crowd{clients: 1, workers: 1, names: oneName}, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			defer section()
			e := locks.Event(name)
			return errors.Join(e.Set(ctx), e.Wait(ctx), e.Reset(ctx))
		}},
		{"latch", together, func(ctx context.Context, locks *lock.Client, name string, section func()) error {
			defer section()
			return locks.Latch(name, math.MaxInt64).CountDown(ctx)
		}},
		{"barrier of 4, 4 x 1", crowd{clients: 4, workers: 1, names: oneName, admits: 4}, passBarrier},
	}
}

// passBarrier gives up after a while, because at the end of a round the other members stop coming.
func passBarrier(ctx context.Context, locks *lock.Client, name string, section func()) error {
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	err := locks.Barrier(name, 4).Wait(brief)
	if err == nil {
		section()
	} else if brief.Err() != nil {
		return ctx.Err()
	}
	return err
}
