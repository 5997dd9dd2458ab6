package office

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
)

// A database is a real store, in a directory of its own.
type database struct {
	ledger.Store
	dir string
}

func (s *scene) openDatabase(dir string) *database {
	store, err := sqlledger.OpenSQLite(s.Context(), filepath.Join(dir, "ledger.db"))
	check(s, err)
	s.Cleanup(func() { check(s, store.Close()) })
	return &database{store, dir}
}

// copyDatabase copies the files of the store, which nobody may be writing to.
func (s *scene) copyDatabase() *database {
	dir := s.TempDir()
	check(s, os.CopyFS(dir, os.DirFS(s.store.database().dir)))
	return s.openDatabase(dir)
}

// A faultyStore lets a test come between the offices and a real store, or swap it.
type faultyStore struct {
	ledger.Store // nil: an office calls only the methods below

	current                     atomic.Pointer[database]
	now                         func() time.Time
	failoverRisk                atomic.Pointer[string]
	onCommit, onRead, onChanges atomic.Pointer[fault]
	commits, reads              atomic.Int64
}

// A fault is given the real call, to make or not.
type fault func(name string, call func() error) error

func (f *faultyStore) use(d *database)     { f.current.Store(d) }
func (f *faultyStore) database() *database { return f.current.Load() }

func through[T any](hook *atomic.Pointer[fault], name string, call func() (T, error)) (result T, err error) {
	f := hook.Load()
	if f == nil {
		return call()
	}
	err = (*f)(name, func() (err error) {
		result, err = call()
		return err
	})
	return result, err
}

func (f *faultyStore) Commit(ctx context.Context, writes ...ledger.Write) error {
	f.commits.Add(1)
	_, err := through(&f.onCommit, writes[0].Ledger, func() (struct{}, error) { return struct{}{}, f.database().Commit(ctx, writes...) })
	return err
}

func (f *faultyStore) Read(ctx context.Context, name string, after ledger.Mark, maxBytes int) (ledger.Page, error) {
	f.reads.Add(1)
	return through(&f.onRead, name, func() (ledger.Page, error) { return f.database().Read(ctx, name, after, maxBytes) })
}

// Changes passes for a call on the show's ledger.
func (f *faultyStore) Changes(ctx context.Context, after ledger.Cursor, maxBytes int) (ledger.ChangePage, error) {
	return through(&f.onChanges, showLedger, func() (ledger.ChangePage, error) { return f.database().Changes(ctx, after, maxBytes) })
}

func (f *faultyStore) LogOf(name string) int { return f.database().LogOf(name) }

func (f *faultyStore) Head(ctx context.Context, name string) (ledger.Mark, error) {
	return f.database().Head(ctx, name)
}

func (f *faultyStore) Snapshot(ctx context.Context, name string) (ledger.Snapshot, error) {
	return f.database().Snapshot(ctx, name)
}

func (f *faultyStore) SaveSnapshot(ctx context.Context, name string, s ledger.Snapshot) error {
	return f.database().SaveSnapshot(ctx, name, s)
}

func (f *faultyStore) Deadlines(ctx context.Context, until time.Time, limit int) ([]ledger.Deadline, error) {
	return f.database().Deadlines(ctx, until, limit)
}

func (f *faultyStore) Status(ctx context.Context) (ledger.Status, error) {
	status, err := f.database().Status(ctx)
	status.Now = f.now()
	if risk := f.failoverRisk.Load(); risk != nil {
		status.FailoverRisk = *risk
	}
	return status, err
}

func inject(hook *atomic.Pointer[fault], f fault) (heal func()) {
	hook.Store(&f)
	return func() { hook.Store(nil) }
}

// stall holds up the next call on the show's ledger, before or after it is made.
func (s *scene) stall(hook *atomic.Pointer[fault], after bool) (stalled <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	inject(hook, func(name string, call func() error) error {
		if name != showLedger || taken.Swap(true) {
			return call()
		}
		if after {
			err := call()
			call = func() error { return err }
		}
		close(reached)
		<-released
		return call()
	})
	release = sync.OnceFunc(func() { close(released) })
	s.Cleanup(release)
	return reached, release
}

func (f *faultyStore) calls() int64 { return f.commits.Load() + f.reads.Load() }
