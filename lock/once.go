package lock

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	onceRecipe = "once"
	maxKey     = 200
	keptKeys   = 128
	digestSize = 12
)

// The outcomes of a job's latest run, as [Record.Outcome] gives them.
const (
	unfinished = "unfinished"
	succeeded  = "succeeded"
	failedRun  = "failed"
	endedRun   = "ended"
)

// ErrNoOutcome is for work under [Mutex.Once] that cannot tell whether it succeeded, as
// when another process did it. Once records the run as "ended", and returns the error.
var ErrNoOutcome = errors.New("the outcome of the work is not known")

// job is the record of a mutex that runs work once for each key.
type job struct {
	Digests []byte `json:"digests"` // of the latest keys, oldest first
	// The rest describes the latest run.
	Key     []byte    `json:"key"`
	Started time.Time `json:"started"`
	Outcome string    `json:"outcome"`
}

func digest(key string) []byte {
	sum := sha256.Sum256([]byte(key))
	return sum[:digestSize]
}

// find returns where the key's digest starts, or -1.
func (j *job) find(key string) int {
	want := digest(key)
	for i := 0; i+digestSize <= len(j.Digests); i += digestSize {
		if slices.Equal(j.Digests[i:i+digestSize], want) {
			return i
		}
	}
	return -1
}

func (j *job) start(key string) {
	kept := j.Digests[max(0, len(j.Digests)-(keptKeys-1)*digestSize):]
	*j = job{append(kept, digest(key)...), []byte(key), time.Now().UTC(), unfinished}
}

// Period returns the key, for [Mutex.Once], of the period that this host's clock
// is in now: its start, such as "2027-01-15T08:00:00Z". Periods are counted in
// UTC, so an hour starts on the hour, a day at midnight and a week on Monday.
// Without a positive length there is no period, and the key is empty.
func Period(length time.Duration) string {
	if length <= 0 {
		return ""
	}
	return time.Now().UTC().Truncate(length).Format(time.RFC3339Nano)
}

// Once is Do for work that must start at most once for a key, in all processes,
// also after this one has ended. It reports whether it called work. If the key
// has been used, it returns false and nil, without waiting for that run to end.
// Behind a run for another key it waits. Under a hold of this mutex it enters that.
//
// The key is recorded before work starts. So work that fails, loses its lock or
// dies with its process is not repeated, unless [Mutex.Forget] allows it. After
// false and an error, the key may have been used up although nothing ran.
//
// A key is 1 to 200 bytes, such as a date or a [Period]. The mutex's record keeps
// the latest 128 keys, and stays on the backend until [Client.DeleteRecord].
func (m *Mutex) Once(ctx context.Context, key string, work func(ctx context.Context) error) (ran bool, err error) {
	h, err := m.lockUnlessUsed(ctx, key)
	if h == nil {
		return false, err
	}
	err = h.do(func(ctx context.Context) error {
		var unused bool
		err := m.record().update(ctx, func(s *state) (bool, error) {
			unused = s.Job.find(key) < 0
			s.Job.start(key)
			return unused, nil
		})
		if ran = err == nil && unused; !ran {
			return failed("record a run of", h.Name(), err)
		}
		outcome := failedRun // also after a panic
		defer func() { m.finish(h, key, outcome) }()
		switch err = work(ctx); {
		case h.Remaining() <= 0:
		case err == nil:
			outcome = succeeded
		case errors.Is(err, ErrNoOutcome):
			outcome = endedRun
		}
		return err
	})
	return ran, err
}

func (m *Mutex) record() value { return value{m.request.client, m.request.name, onceRecipe} }

// lockUnlessUsed waits for the mutex, but returns no hold as soon as the key has been used.
func (m *Mutex) lockUnlessUsed(ctx context.Context, key string) (*Hold, error) {
	r := m.request
	r.reentrant = true
	if key == "" || len(key) > maxKey {
		return nil, failed("lock", r.name, fmt.Errorf("%w key: it must be 1 to %d bytes", ErrInvalid, maxKey))
	}
	errUsed := errors.New("the key has been used")
	var watcher sync.WaitGroup
	defer watcher.Wait()
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watcher.Go(func() {
		// A record that cannot be read is reported when it is read again, under the lock.
		if m.record().until(waiting, func(s state) (bool, error) { return s.Job.find(key) >= 0, nil }) == nil {
			stop(errUsed)
		}
	})
	h, err := r.acquire(waiting, ctx, false)
	if errors.Is(err, errUsed) {
		return nil, nil
	}
	return h, err
}

// finish notes the outcome for operators. Nothing depends on it, so a failure is only logged.
func (m *Mutex) finish(h *Hold, key, outcome string) {
	ctx, cancel := context.WithTimeout(context.Background(), h.claim.lease.callWithin())
	defer cancel()
	err := m.record().update(ctx, func(s *state) (bool, error) {
		s.Job.Outcome = outcome
		return string(s.Job.Key) == key, nil
	})
	if err != nil {
		h.client().log.Warn("cannot record the end of a run", "name", h.Name(), "error", err)
	}
}

// Forget lets [Mutex.Once] run its work again for this key. It reports whether the key had been used.
func (m *Mutex) Forget(ctx context.Context, key string) (used bool, err error) {
	err = m.record().update(ctx, func(s *state) (bool, error) {
		i := s.Job.find(key)
		if i >= 0 {
			used = true
			s.Job.Digests = slices.Delete(s.Job.Digests, i, i+digestSize)
		}
		return i >= 0, nil
	})
	return used, failed("forget a run of", m.request.name, err)
}
