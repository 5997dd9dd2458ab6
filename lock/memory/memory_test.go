package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/driver/drivertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	b := New()
	drivertest.Run(t, drivertest.Harness{
		Connect: func(testing.TB, bool) (driver.Backend, drivertest.Link) { return drivertest.Linked(b) },
		Residue: func(_ testing.TB, prefix string) int {
			b.mu.Lock()
			defer b.mu.Unlock()
			return countNames(b.queues, prefix) + countNames(b.values, prefix)
		},
	})
	if len(b.sleep) != 0 {
		t.Errorf("%d watches are left", len(b.sleep))
	}
}

func countNames[V any](byName map[string]V, prefix string) (n int) {
	for name := range byName {
		if strings.HasPrefix(name, prefix) {
			n++
		}
	}
	return n
}

func ExampleBackend_Lose() {
	ctx, backend := context.Background(), New()
	locks, err := lock.New(ctx, backend)
	if err != nil {
		panic(err)
	}
	defer locks.Close()

	err = locks.Mutex("report").Do(ctx, func(ctx context.Context) error {
		backend.Lose("report")
		fmt.Println("stop now:", ctx.Err() != nil)
		return nil
	})
	fmt.Println("lost:", errors.Is(err, lock.ErrLost))
	// Output:
	// stop now: true
	// lost: true
}
