package zookeeper

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// A value is a persistent node, and its version the zxid of the last write,
// which does not start again when the node is deleted and made anew.
// The stat of a missing node is all zeros.

func (l *lease) Load(ctx context.Context, name string) (driver.Value, error) {
	r := l.fresh(ctx, zkwire.Get(l.valuePath(name)))
	return driver.Value{Data: r.Data, Version: r.Stat.Mzxid}, translate(unless(r.Err, zkwire.ErrNoNode))
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	err := l.swap(ctx, l.valuePath(name), version, data)
	if is(err, zkwire.ErrNodeExists, zkwire.ErrNoNode, zkwire.ErrBadVersion) {
		return driver.ErrConflict
	}
	return translate(err)
}

func (l *lease) swap(ctx context.Context, path string, version int64, data []byte) error {
	if version == 0 && len(data) > 0 {
		return l.create(ctx, path, data, zkwire.Persistent)
	}
	switch r := l.session.Do(ctx, zkwire.Exists(path)); {
	case r.Err != nil && version == 0:
		return unless(r.Err, zkwire.ErrNoNode)
	case r.Err != nil:
		return r.Err
	case r.Stat.Mzxid != version:
		return driver.ErrConflict
	case len(data) > 0:
		return l.session.Do(ctx, zkwire.Set(path, data, r.Stat.Version)).Err
	default:
		err := l.session.Do(ctx, zkwire.Delete(path, r.Stat.Version)).Err
		l.mu.Lock()
		defer l.mu.Unlock()
		l.markForSweep(above(path))
		return err
	}
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	r := l.session.Do(ctx, zkwire.Exists(l.valuePath(name)).Watched())
	defer r.Watch.Release()
	if err := unless(r.Err, zkwire.ErrNoNode); err != nil || r.Stat.Mzxid != version {
		return translate(err)
	}
	return zkwire.AwaitAny(ctx, r.Watch)
}
