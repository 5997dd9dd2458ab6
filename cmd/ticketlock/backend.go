package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

const backendVariable = "TICKETLOCK_BACKEND"

// backend is the flags that say where the locks are.
type backend struct {
	url string
	ttl seconds
}

func (b *backend) addFlags(root *cobra.Command) {
	b.ttl = seconds(lock.DefaultTTL)
	// The variable is not the flag's default, which help would print with its password.
	root.PersistentFlags().StringVar(&b.url, "backend", "", "`URL` of the server that keeps the locks (or set "+backendVariable+")")
	root.PersistentFlags().Var(&b.ttl, "ttl", "length of the lease: a crashed holder blocks others for about this long")
}

func (b *backend) open(ctx context.Context, options ...lock.Option) (*lock.Client, error) {
	url := strings.TrimSpace(cmp.Or(b.url, os.Getenv(backendVariable)))
	switch {
	case url == "":
		return nil, usagef("no backend: give --backend or set %s, for example to zk://127.0.0.1:2181", backendVariable)
	case strings.HasPrefix(strings.ToLower(url), "memory:"):
		return nil, usagef("memory:// lives inside one process, so it would keep nobody out: use zk://, etcd://, redis://, postgres:// or mysql://")
	}
	return dial.Open(ctx, url, append(options, lock.WithTTL(b.ttl.duration()))...)
}

// with makes a subcommand's body of a function that needs a client.
func (b *backend) with(work func(ctx context.Context, locks *lock.Client, args []string) error, options ...lock.Option) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		locks, err := b.open(cmd.Context(), options...)
		if err != nil {
			return err
		}
		defer locks.Close()
		return work(cmd.Context(), locks, args)
	}
}

// oneName accepts exactly one argument, the name of a lock.
func oneName(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("expected the name of one lock, got %d arguments", len(args))
	}
	return lock.CheckName(args[0])
}
