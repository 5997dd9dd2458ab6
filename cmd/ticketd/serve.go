package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/console"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/httpapi"
	"github.com/ticketlock/ticketlock/internal/ticketd/metrics"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/version"
)

type server struct {
	storage
	logging         logging
	listen, lockURL string
	memory          byteSize
	demo            bool
}

func serveCommand() *cobra.Command {
	s := server{memory: office.DefaultMemoryBudget}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a replica",
		Long: "Run a replica until SIGTERM or Ctrl-C, then finish the requests in progress.\n\n" +
			"Keys come from TICKETD_ADMIN_KEY, TICKETD_SHOP_KEY and TICKETD_READ_KEY.\n" +
			"On the embedded store, missing ones are generated once and kept in --data.",
		Example: "  ticketd serve --demo\n" +
			"  ticketd serve --store redis://127.0.0.1:6379 --lock zk://127.0.0.1:2181",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	flags := cmd.Flags()
	s.addWriterFlags(flags)
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`address` to serve on")
	flags.StringVar(&s.lockURL, "lock", "", "zk://, etcd://, redis://, postgres:// or mysql:// `URL` of the lock server (default: the store's)")
	flags.Var(&s.memory, "memory", "budget for the sales in memory, beyond which idle ones are dropped")
	flags.BoolVar(&s.demo, "demo", false, "create sample sales, and show how to buy from them")
	s.logging.addFlags(flags)
	fromEnvironment(flags)
	return cmd
}

func (s *server) run(cmd *cobra.Command) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	log, err := s.logging.open(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	redisconn.LogTo(log)
	defer runtime.KeepAlive(paceCollector())
	keys, err := serverKeys(&s.storage, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	ring := access.NewRing(keys)
	if s.embedded() {
		background.Go(func() { ring.Follow(ctx, s.data, log) })
	}
	store, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	meters := metrics.New()
	sales, closeOffice, err := s.openOffice(ctx, store, log, meters)
	if err != nil {
		return err
	}
	defer closeOffice()
	return s.serve(ctx, cmd.OutOrStdout(), console.Options{Office: sales, Store: store, Keys: ring, Log: log}, meters)
}

// serve puts the API, the metrics and the console on one listener.
func (s *server) serve(ctx context.Context, out io.Writer, parts console.Options, meters *metrics.Metrics) error {
	if s.demo {
		samples, err := demo.CreateSamples(ctx, parts.Office)
		if err != nil {
			return err
		}
		parts.Demo = demo.New(parts.Office, samples)
		defer parts.Demo.Close()
	}
	pages := console.New(parts)
	api := httpapi.New(parts.Office, httpapi.Options{Keys: parts.Keys, Log: parts.Log})
	api.Mount("GET /metrics", access.Reader, meters.Handler(parts.Office))
	api.Mount(console.Root, access.Nobody, pages) // it has its own sign-in
	api.Mount("GET /{$}", access.Nobody, http.RedirectHandler(console.Root, http.StatusSeeOther))

	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	parts.Log.Info("listening", "address", listener.Addr().String(), "replica", api.Replica(), "version", version.String())
	if s.demo {
		showDemo(out, reachable(listener.Addr()), parts.Keys.Keys(), pages.Link(demo.Train))
	}
	return api.Serve(ctx, listener)
}

// reachable turns "every interface" into an address that a browser will open.
func reachable(address net.Addr) net.Addr {
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: tcp.Port}
	}
	return address
}

// paceCollector lets garbage grow to 48 MB plus half the live heap. By default
// a small replica would collect dozens of times a second, and one with a large
// sale would double its memory. The ballast is never touched, so it takes only
// address space; the caller keeps it alive.
func paceCollector() (ballast []byte) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	debug.SetGCPercent(50)
	return make([]byte, 96<<20)
}
