package ladder

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/lab/shop"
)

// A rung is one design, and how to try it.
type rung struct {
	id       string
	title    string
	lesson   string // what the design does, and what to look for
	replicas int
	seller   func(context.Context, *servers) (rungSeller, error)
	wakeUps  func(context.Context, *servers) (int64, error) // a running total; nil where nobody is woken
	fault    fault                                          // nil for none
	warmUp   int                                            // requests, if more than the usual few
}

// A rungSeller is a seller and the means to stock it.
type rungSeller struct {
	program    rig.Seller
	createSale func(ctx context.Context, fleet *rig.Fleet, sale string, stock int) error
}

func rungs() []rung {
	return []rung{{
		id: "1", title: "No lock", replicas: 1, seller: naive(shop.NoLock),
		lesson: "Buyers read the same stock, and each writes it back less one.",
	}, {
		id: "2", title: "In-process mutex", replicas: 1, seller: naive(shop.LocalMutex),
		lesson: "Right, for as long as there is only one process.",
	}, {
		id: "3", title: "In-process mutex", replicas: 3, seller: naive(shop.LocalMutex),
		lesson: "Each replica has a mutex of its own, so three buyers are inside at once.",
	}, {
		id: "4", title: "PostgreSQL row lock", replicas: 3, seller: naive(shop.RowLock),
		lesson: "SELECT FOR UPDATE. Each buyer holds a database connection and pays for a commit.",
	}, {
		id: "5", title: "Redis SETNX, polling", replicas: 3, seller: naive(shop.SetNX), wakeUps: failedPolls,
		lesson: "There is no queue: waiters keep asking, and the unlucky ones wait longest.",
	}, {
		id: "6", title: "One ZooKeeper node", replicas: 3, seller: naive(shop.Herd), wakeUps: firedWatches,
		lesson: "Every waiter watches the same node, so each release wakes the herd.",
	}, {
		id: "6b", title: "One persistent node, holder killed", replicas: 3, seller: naive(shop.PersistentHerd), fault: killHolder,
		lesson: "The node outlives its holder, and nobody is served again.",
	}, {
		id: "7", title: "ZooKeeper queue, new connections", replicas: 3, seller: naive(shop.Queue), wakeUps: firedWatches,
		lesson: "A release wakes one waiter, but each buyer opens a session and lists the whole queue.",
	}, {
		id: "8", title: "Curator InterProcessMutex", replicas: 3, seller: curator, wakeUps: firedWatches, warmUp: 12_000,
		lesson: "The same queue on a shared connection, in Java. Each buyer costs two ZooKeeper writes.",
	}, {
		id: "9", title: "ticketlock Mutex", replicas: 3, seller: naive(shop.Mutex), wakeUps: firedWatches,
		lesson: "A replica's buyers share a place in the queue. The handler's own write to disk is now the limit.",
	}, {
		id: "9b", title: "ticketlock Mutex, holder frozen", replicas: 3, seller: naive(shop.Mutex), fault: freezeHolder,
		lesson: "No lock can stop a holder that wakes after its lease and writes back the stock that it read.",
	}, {
		id: "9c", title: "ticketlock Mutex and fence, holder frozen", replicas: 3, seller: naive(shop.FencedMutex), fault: freezeHolder,
		lesson: "The write carries the hold's token, and Redis refuses the stale one.",
	}, {
		id: "10", title: "ticketd", replicas: 3, seller: ticketd,
		lesson: "One lock and one conditional write serve a whole batch of buyers.",
	}}
}

func naive(design shop.Design) func(context.Context, *servers) (rungSeller, error) {
	return func(_ context.Context, s *servers) (rungSeller, error) {
		return rungSeller{shop.Seller(s.ticketlab, design, s.addrs), s.stockShop}, nil
	}
}

func curator(ctx context.Context, s *servers) (rungSeller, error) {
	seller, err := shop.Curator(ctx, s.cluster, s.addrs)
	return rungSeller{seller, s.stockShop}, err
}

func ticketd(ctx context.Context, s *servers) (rungSeller, error) {
	program, err := rig.FindTicketd(ctx, s.cluster)
	return rungSeller{
		program: rig.Ticketd(program, "--store", s.redis.URL(), "--lock", s.zooKeeper.URL()),
		createSale: func(ctx context.Context, fleet *rig.Fleet, sale string, stock int) error {
			return fleet.CreateSale(ctx, sale, stock)
		},
	}, err
}
