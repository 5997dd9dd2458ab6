package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/httpapi"
	"github.com/ticketlock/ticketlock/internal/office"
	"github.com/ticketlock/ticketlock/internal/redisurl"
	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/dial"
)

type server struct {
	storage
	listen, lockURL string
	demo            bool
}

func serveCommand() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a replica",
		Long: "Run a replica until SIGTERM or Ctrl-C, then finish the requests in progress.\n\n" +
			"Keys come from TICKETD_ADMIN_KEY and TICKETD_SHOP_KEY. On the embedded store,\n" +
			"missing ones are generated once and kept in --data.",
		Example: "  ticketd serve --demo\n" +
			"  ticketd serve --store redis://127.0.0.1:6379 --lock zk://127.0.0.1:2181",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	flags := cmd.Flags()
	s.addFlags(flags)
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flags.StringVar(&s.lockURL, "lock", "", "zk://, redis://, postgres:// or mysql:// `URL` of the lock server (default: the store's)")
	flags.BoolVar(&s.acceptLostWrites, "accept-lost-writes", false, "use a store that can lose acknowledged orders, or will not show its settings")
	flags.BoolVar(&s.demo, "demo", false, "create sample sales, and show how to buy from them")
	fromEnvironment(flags)
	return cmd
}

func (s *server) run(cmd *cobra.Command) error {
	ctx, log := cmd.Context(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	redisurl.LogTo(log)
	keys, err := serverKeys(&s.storage, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	store, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	locks, err := s.openLocks(ctx)
	if err != nil {
		return err
	}
	defer locks.Close()
	sales := office.New(store, locks, office.Options{Log: log})
	defer sales.Close()
	if s.demo {
		if err := createSamples(ctx, sales); err != nil {
			return err
		}
	}

	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	api := httpapi.New(sales, httpapi.Options{Keys: keys, Log: log})
	log.Info("listening", "address", listener.Addr().String(), "replica", api.Replica())
	if s.demo {
		s.showDemo(cmd.OutOrStdout(), listener.Addr(), keys)
	}
	return api.Serve(ctx, listener)
}

func (s *server) openLocks(ctx context.Context) (*lock.Client, error) {
	url := s.lockURL
	if url == "" {
		if url = s.url; s.embedded() {
			url = "memory://"
		}
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	locks, err := dial.Open(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("open the lock server: %w", err)
	}
	return locks, nil
}
