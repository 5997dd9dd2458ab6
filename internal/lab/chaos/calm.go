package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
	"github.com/ticketlock/ticketlock/internal/sleep"
)

// patience bounds the wait for a machine that is never calm for long enough.
const patience = 5 * time.Minute

// errBroken ends an episode whose history already shows a violation.
var errBroken = errors.New("a promise is broken")

// await records how long it takes until met returns nil, and fails with
// errBroken if that is longer than limit.
//
// A slow machine must not count against the product, so only calm time counts.
// It passes in beats, in each of which every process answers and the disk
// syncs. A beat counts as its pause alone, however long it took. One that took
// long enough to cost a client a renewal is a fault like any other, and the
// count starts again.
func (e *episode) await(ctx context.Context, goal history.Goal, limit time.Duration, met func(context.Context) error) error {
	wait := history.Wait{Goal: goal}
	for giveUp := time.Now().Add(patience); ; {
		began := time.Now()
		unmet := within(ctx, e.lease, met)
		if unmet == nil || wait.Calm >= limit || errors.Is(unmet, errBroken) {
			return e.endWait(wait, unmet)
		}
		if !sleep.For(ctx, history.BeatPause) {
			return context.Cause(ctx)
		}
		stall := e.probe(ctx, "")
		if took := time.Since(began); stall == nil && took > history.BeatPause+e.lease/10 {
			stall = fmt.Errorf("a beat took %v", took)
		}
		if wait.Calm += history.BeatPause; stall != nil {
			wait.Calm, wait.Stalls = 0, wait.Stalls+1
		}
		if err := e.crashed(); err != nil {
			return err
		}
		if stall != nil && time.Now().After(giveUp) {
			return fmt.Errorf("no verdict: %w, but the machine has not been calm for %v: %w", unmet, patience, stall)
		}
	}
}

func (e *episode) endWait(wait history.Wait, unmet error) error {
	wait.Ended = history.Now()
	defer e.journal.Record(history.Event{Wait: &wait})
	if unmet != nil {
		wait.Unmet = unmet.Error()
		return errBroken
	}
	return nil
}

func within(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}

// beat takes one beat, and leaves out the client that is named down.
func (e *episode) beat(ctx context.Context, down string) history.Beat {
	began := history.Now()
	failed := !sleep.For(ctx, history.BeatPause) || e.probe(ctx, down) != nil
	return history.Beat{Began: began, Ended: history.Now(), Failed: failed}
}

// letRun lets d pass in beats, so that on a slow machine too every process has
// had the turns that it would have in d on an idle one.
func (e *episode) letRun(ctx context.Context, d time.Duration) (beats []history.Beat) {
	for range d / history.BeatPause {
		beats = append(beats, e.beat(ctx, ""))
	}
	return beats
}

// probe returns once all that a grant or a purchase depends on has had a turn,
// but for the client that is named down.
func (e *episode) probe(ctx context.Context, down string) error {
	ctx, cancel := context.WithTimeout(ctx, e.lease)
	defer cancel()
	for _, server := range e.targets.Servers {
		if err := server.Ping(ctx); err != nil {
			return fmt.Errorf("%s: %w", server.Name(), err)
		}
	}
	for _, client := range e.clients {
		if client.Name() == down {
			continue
		}
		if err := client.Alive(ctx); err != nil {
			return fmt.Errorf("%s: %w", client.Name(), err)
		}
	}
	file, err := os.OpenFile(filepath.Join(e.dir, "probe"), os.O_CREATE|os.O_WRONLY|os.O_APPEND|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(".")
	return errors.Join(err, file.Close())
}

func (e *episode) crashed() error {
	for _, client := range e.clients {
		if !client.Running() {
			return fmt.Errorf("%s has ended by itself", client.Name())
		}
	}
	return nil
}
