package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/sleep"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

const (
	// lease is how long a dead replica's claim keeps the others from taking turns.
	// It can be short, since a lock that is lost too soon costs only a repeated batch.
	lease = 4 * time.Second

	lockDialTimeout = 3 * time.Second
	lockDialPause   = 500 * time.Millisecond
)

func (s *server) lockServer() string {
	// A Redis that can forget grants nothing for max_ttl after it starts. All
	// users of a namespace must agree on that, so ticketd has its own.
	const redisOptions = "namespace=ticketd&max_ttl=2s"
	switch {
	case s.lockURL != "":
		return s.lockURL
	case s.embedded():
		return "memory://"
	case !strings.HasPrefix(strings.ToLower(s.url), "redis"):
		return s.url
	case strings.Contains(s.url, "?"):
		return s.url + "&" + redisOptions
	}
	return s.url + "?" + redisOptions
}

// A lockDialer connects to the lock server, which a replica can sell without.
type lockDialer struct {
	url   string
	log   *slog.Logger
	trace lock.Trace
}

func (d lockDialer) dial(ctx context.Context) (*lock.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, lockDialTimeout)
	defer cancel()
	return dial.Open(ctx, d.url, lock.WithLogger(d.log), lock.WithTrace(d.trace), lock.WithTTL(lease))
}

// dialOnce returns neither a client nor an error if the server is merely away.
func (d lockDialer) dialOnce(ctx context.Context) (*lock.Client, error) {
	locks, err := d.dial(ctx)
	if errors.Is(err, lock.ErrInvalid) || errors.Is(err, lock.ErrRefused) {
		return nil, fmt.Errorf("open the lock server: %w", err)
	}
	if err != nil {
		d.log.Warn("the lock server is away; selling without it", "error", err)
	}
	return locks, nil
}

// redial returns a client once the server answers, or nil when ctx ends.
func (d lockDialer) redial(ctx context.Context) *lock.Client {
	for refused := false; sleep.For(ctx, lockDialPause); {
		locks, err := d.dial(ctx)
		if err == nil {
			d.log.Info("the lock server answers")
			return locks
		}
		if errors.Is(err, lock.ErrRefused) && !refused {
			refused = true
			d.log.Error("the lock server refuses this replica", "error", err)
		}
	}
	return nil
}
