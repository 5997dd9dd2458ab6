package chaos

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// awaitOn waits 4 s for a goal that takes a while, beside a server that answers
// after a delay.
func awaitOn(t *testing.T, delay, takes time.Duration) error {
	e := &episode{dir: t.TempDir(), scenario: scenario{lease: 2 * time.Second}}
	var err error
	if e.journal, err = history.Append(e.journalPath()); err != nil {
		t.Fatal(err)
	}
	defer e.journal.Close()
	e.addServer(nil, nil, func(context.Context) error { time.Sleep(delay); return nil })
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err = e.await(t.Context(), history.Granting, 4*time.Second, func(context.Context) error {
			if time.Since(began) < takes {
				return errors.New("not yet")
			}
			return nil
		})
	})
	return err
}

func TestOnlyCalmTimeCountsAgainstAGoal(t *testing.T) {
	if err := awaitOn(t, 0, 3900*time.Millisecond); err != nil {
		t.Errorf("in time: %v", err)
	}
	if err := awaitOn(t, 0, 4200*time.Millisecond); !errors.Is(err, errBroken) {
		t.Errorf("late on a calm machine: %v, want a broken promise", err)
	}
	if err := awaitOn(t, 100*time.Millisecond, 7*time.Second); err != nil {
		t.Errorf("late on a slow machine: %v", err)
	}
	if err := awaitOn(t, time.Second, time.Minute); err != nil {
		t.Errorf("late on a machine that stalls: %v", err)
	}
	if err := awaitOn(t, time.Second, time.Hour); err == nil || !strings.HasPrefix(err.Error(), "no verdict") {
		t.Errorf("never met and never calm: %v, want no verdict", err)
	}
}
