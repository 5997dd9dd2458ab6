package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/faults"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/lab/chaos/traffic"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// clockFaults is empty for the embedded store, which has no clock of its own to
// compare a replica's with.
func (e *episode) clockFaults() []faults.Fault {
	if len(e.replicas) == 0 || e.targets.Embedded != nil {
		return nil
	}
	return []faults.Fault{{Kind: "wrong-clock", Layer: faults.Alone, Inject: e.addReplicaWithWrongClock}}
}

// addReplicaWithWrongClock starts one more replica, which at first serves nobody
// and can do harm only by expiring holds. Then it must refuse a buyer, and name
// its clock as the cause.
func (e *episode) addReplicaWithWrongClock(ctx context.Context, random *rand.Rand) (faults.Active, error) {
	wrongBy := []time.Duration{24 * time.Hour, 10 * time.Minute, -24 * time.Hour}[random.IntN(3)]
	addr, err := e.cluster.Addr()
	if err != nil {
		return faults.Active{}, err
	}
	client := rig.NewClient("http://" + addr)
	command := actor{Lock: e.saleLock.url, Lease: e.lease, Listen: addr, Store: e.store.url, ClockError: wrongBy}.command(e.Ticketlab)
	command.Name, command.Ready = fmt.Sprint("a replica whose clock is off by ", wrongBy), client.Alive
	replica, err := e.cluster.Start(ctx, command)
	if err != nil {
		return faults.Active{}, err
	}
	e.letRun(ctx, 1500*time.Millisecond)
	err = e.await(ctx, history.Refusing, sellingGrace, func(ctx context.Context) error {
		switch answer, err := client.Do(ctx, traffic.SurePurchase()); {
		case err != nil:
			return err
		case answer.Decode(nil) == nil:
			return fmt.Errorf("%w: %s has placed an order", errBroken, command.Name)
		case answer.Code() != "wrong_clock":
			return fmt.Errorf("%s answers %s", command.Name, answer)
		}
		return nil
	})
	return faults.Active{Target: command.Name, Heal: func(context.Context) error { replica.Kill(); return nil }}, err
}
