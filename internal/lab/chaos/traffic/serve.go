package traffic

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/fence"
)

// A LockerConfig describes the process of one locker.
type LockerConfig struct {
	Name    string
	Homes   []string // the names of all lockers
	Seed    uint64
	Listen  string
	Fence   string // the address of the Redis that keeps the counters
	Journal string
}

// ServeLocker runs a locker, and answers a [Locker], until ctx ends.
func ServeLocker(ctx context.Context, config LockerConfig, client *lock.Client) error {
	runtime.GOMAXPROCS(1) // see wakingLooks
	journal, err := history.Append(config.Journal)
	if err != nil {
		return err
	}
	defer journal.Close()
	counters := redis.NewClient(&redis.Options{Addr: config.Fence, MaxRetries: -1})
	defer counters.Close()

	l := &locker{LockerConfig: config, client: client, guard: fence.NewRedis(counters), journal: journal}
	work, stop := context.WithCancel(ctx)
	defer l.workers.Wait()
	defer stop()
	l.start(work)
	server := &http.Server{Addr: config.Listen, Handler: l.routes(stop), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (l *locker) routes(stop func()) http.Handler {
	mux := http.NewServeMux()
	for _, health := range []string{"GET /healthz", "GET /readyz"} {
		mux.HandleFunc(health, func(w http.ResponseWriter, _ *http.Request) { reply(w, "ok", l.journal.Err()) })
	}
	mux.HandleFunc("GET /granted", func(w http.ResponseWriter, _ *http.Request) {
		l.mu.Lock()
		granted := maps.Clone(l.granted)
		l.mu.Unlock()
		reply(w, granted, nil)
	})
	mux.HandleFunc("GET /names", func(w http.ResponseWriter, r *http.Request) {
		names, err := l.client.Names(r.Context(), "")
		reply(w, names, err)
	})
	mux.HandleFunc("POST /stop", func(w http.ResponseWriter, _ *http.Request) {
		stop()
		l.workers.Wait()
		reply(w, "ok", l.journal.Err())
	})
	return mux
}

func reply[Body any](w http.ResponseWriter, body Body, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(body) // the caller sees a reply that is cut short
}

// A Locker is the lab's end of a process that runs [ServeLocker].
type Locker struct{ *rig.Replica }

// GrantedSince fails unless every shared lock has been granted since a moment.
func (l Locker) GrantedSince(ctx context.Context, since history.Time) error {
	var granted map[string]history.Time
	if err := l.Call(ctx, rig.Request{Method: http.MethodGet, Path: "/granted"}, &granted); err != nil {
		return err
	}
	for name, at := range granted {
		if at < since {
			return fmt.Errorf("%s has not been granted %s", l.Name(), name)
		}
	}
	return nil
}

// StopWork has the locker unlock all and ask for no more. Its client stays open,
// so a claim that it has forgotten does not go with its lease.
func (l Locker) StopWork(ctx context.Context) error {
	return l.Call(ctx, rig.Request{Method: http.MethodPost, Path: "/stop"}, nil)
}

// Vacant fails while the backend has a claim of any client.
func (l Locker) Vacant(ctx context.Context) error {
	var names []string
	if err := l.Call(ctx, rig.Request{Method: http.MethodGet, Path: "/names"}, &names); err != nil {
		return err
	}
	if len(names) > 0 {
		return fmt.Errorf("claims remain on %q", names)
	}
	return nil
}
