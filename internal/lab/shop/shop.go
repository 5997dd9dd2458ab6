// Package shop holds the sellers that the lab sets beside ticketd. Several are
// unsafe on purpose: copy nothing from here into a real shop.
//
// Each sells one ticket at ticketd's order route. The naive ones answer in
// ticketd's format.
package shop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/network"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/lock/fence"
)

// A Design is one way to sell.
type Design string

// The naive seller under each kind of lock, and the sellers for benchmarks.
const (
	NoLock         Design = "no-lock"
	LocalMutex     Design = "local-mutex"
	RowLock        Design = "row-lock"
	SetNX          Design = "setnx"
	Herd           Design = "herd"
	PersistentHerd Design = "persistent-herd"
	Queue          Design = "queue"
	Mutex          Design = "mutex"
	FencedMutex    Design = "fenced-mutex"

	Lua    Design = "lua"    // no lock, and one Redis script for each buyer
	Search Design = "search" // a timetable in memory, and the seats left in Redis
	Empty  Design = "empty"  // a fixed answer, which measures HTTP alone
)

// Servers holds the addresses of the servers. A design uses those it needs.
type Servers struct {
	Redis     string
	ZooKeeper string
	Postgres  string // a URL

	Plan, Date string // of the trains that [Search] knows
}

// Seller returns the seller that runs `ticketlab shop`, given ticketlab's path.
func Seller(ticketlab string, design Design, servers Servers) rig.Seller {
	return func(addr string) cluster.Command {
		return cluster.Command{Name: string(design), Path: ticketlab, Args: []string{
			"shop", string(design), addr, "--redis", servers.Redis, "--zookeeper", servers.ZooKeeper, "--postgres", servers.Postgres,
			"--plan", servers.Plan, "--date", servers.Date,
		}}
	}
}

// StatusStale answers a buyer whose write the fence refused.
const StatusStale = http.StatusPreconditionFailed

var errSoldOut = errors.New("sold out")

// A sell function makes one order for the request's buyer.
type sell func(r *http.Request, sale string) (rig.Order, error)

// Serve runs one replica until ctx ends. Its connections last as long as the
// process.
func Serve(ctx context.Context, design Design, addr string, servers Servers) error {
	routes, err := newRoutes(ctx, design, addr, servers)
	if err != nil {
		return err
	}
	routes.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{Addr: addr, Handler: routes}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServe(); ctx.Err() == nil {
		return err
	}
	return nil
}

func newRoutes(ctx context.Context, design Design, replica string, servers Servers) (*http.ServeMux, error) {
	routes, orders := http.NewServeMux(), "POST "+rig.OrdersPath("{sale}")
	switch design {
	case Empty:
		routes.Handle("/", doNothing(replica))
	case Lua:
		routes.Handle(orders, newLua(replica, servers.Redis))
	case Search:
		trains, err := network.Load(servers.Plan, servers.Date)
		if err != nil {
			return nil, err
		}
		s := newSearcher(replica, servers.Redis, trains)
		routes.HandleFunc("GET /v1/journeys", s.search)
		routes.HandleFunc(orders, s.order)
	default:
		seller, err := newNaive(ctx, design, replica, servers)
		if err != nil {
			return nil, fmt.Errorf("start the %s shop: %w", design, err)
		}
		routes.Handle(orders, answer(replica, seller))
	}
	return routes, nil
}

func doNothing(replica string) http.HandlerFunc {
	name, body := []string{replica}, []byte("{}\n")
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()[rig.ReplicaHeader] = name
		_, _ = w.Write(body)
	}
}

func answer(replica string, seller sell) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(rig.ReplicaHeader, replica)
		w.Header().Set("Content-Type", "application/json")
		switch order, err := seller(r, r.PathValue("sale")); {
		case err == nil:
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(order)
		case errors.Is(err, errSoldOut):
			http.Error(w, `{"code":"sold_out"}`, http.StatusConflict)
		case errors.Is(err, fence.ErrStale):
			http.Error(w, err.Error(), StatusStale)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

// newOrder numbers an order with the time and a counter, and its ticket with
// the stock that was left.
func newOrder(counter, left int64) rig.Order {
	return rig.Order{
		Number:  fmt.Sprintf("%s%09d", time.Now().UTC().Format("20060102150405"), counter),
		State:   "held",
		Tickets: []rig.Ticket{{ID: fmt.Sprint(left)}},
	}
}
