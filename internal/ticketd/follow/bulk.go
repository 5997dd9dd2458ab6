package follow

import (
	"context"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// AppendRun is Append for up to ledger.MaxEntries entries, all or none, to a
// ledger that has no deadline.
func (f *Follower) AppendRun(ctx context.Context, after ledger.Mark, payloads [][]byte) error {
	write := ledger.Write{Ledger: f.name, After: after}
	for _, payload := range payloads {
		write.Entries = append(write.Entries, ledger.Entry{ID: ledger.NewID(), Payload: payload})
	}
	if err := f.commit(ctx, []ledger.Write{write}); err != nil {
		return err
	}
	return f.applyAll(after, write.Entries)
}

// Commit makes writes that no follower applies, and fails as Append does.
func Commit(ctx context.Context, store ledger.Store, timeout time.Duration, writes ...ledger.Write) error {
	return (&Follower{store: store, timeout: timeout}).commit(ctx, writes)
}
