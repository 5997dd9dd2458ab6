package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/plant"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/traffic"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/etcd"
	"github.com/ticketlock/ticketlock/lock/memory"
	"github.com/ticketlock/ticketlock/lock/redis"
	"github.com/ticketlock/ticketlock/lock/sql"
	"github.com/ticketlock/ticketlock/lock/zookeeper"
)

// ActorCommand is the subcommand of ticketlab that must pass its argument to [Act].
const ActorCommand = "chaos-actor"

// An actor is a process that the lab plays itself: a locker, or else a replica
// with a bug in its store or a wrong clock. A sound replica is the real ticketd.
type actor struct {
	Lock  string // a URL without the lease
	Lease time.Duration
	Bug   plant.Bug

	Locker        *traffic.LockerConfig
	Listen, Store string        // of a replica
	ClockError    time.Duration // likewise
}

func (a actor) command(ticketlab string) cluster.Command {
	role, _ := json.Marshal(a) // strings and numbers cannot fail
	return cluster.Command{Path: ticketlab, Args: []string{ActorCommand, string(role)}}
}

// Act plays the role that a campaign has given this process, until ctx ends.
func Act(ctx context.Context, role string) error {
	var a actor
	if err := json.Unmarshal([]byte(role), &a); err != nil {
		return fmt.Errorf("read the role: %w", err)
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	locks, err := a.openLocks(ctx, lock.WithTTL(a.Lease), lock.WithLogger(log))
	if err != nil {
		return err
	}
	defer locks.Close()
	if a.Locker != nil {
		return traffic.ServeLocker(ctx, *a.Locker, locks)
	}
	return a.sell(ctx, locks, log)
}

func (a actor) openLocks(ctx context.Context, options ...lock.Option) (*lock.Client, error) {
	if a.Bug != plant.LateLoss {
		return dial.Open(ctx, a.Lock, options...)
	}
	backend, err := backendAt(a.Lock)
	if err != nil {
		return nil, err
	}
	return lock.New(ctx, plant.Late(backend), options...)
}

func backendAt(url string) (driver.Backend, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "zk":
		return zookeeper.FromURL(url)
	case "etcd":
		return etcd.FromURL(url)
	case "redis":
		return redis.FromURL(url)
	case "memory":
		return memory.New(), nil
	}
	return sql.FromURL(url)
}

func (a actor) sell(ctx context.Context, locks *lock.Client, log *slog.Logger) error {
	store, err := stores.Open(ctx, a.Store, stores.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	sales := office.New(a.Bug.Store(store), locks, office.Options{Log: log, Now: func() time.Time { return time.Now().Add(a.ClockError) }})
	defer sales.Close()
	listener, err := net.Listen("tcp", a.Listen)
	if err != nil {
		return err
	}
	return httpapi.New(sales, httpapi.Options{Keys: access.Keys{Admin: []string{rig.AdminKey}}, Log: log}).Serve(ctx, a.Bug.Listener(listener))
}
