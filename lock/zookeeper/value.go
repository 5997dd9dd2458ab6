package zookeeper

import (
	"context"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// A value is a persistent node, and its version the zxid of the last write,
// which does not start again when the node is deleted and made anew.

func (l *lease) Load(ctx context.Context, name string) (driver.Value, error) {
	return call(ctx, l, func() (driver.Value, error) {
		if err := l.catchUp(); err != nil {
			return driver.Value{}, err
		}
		data, stat, err := l.conn.Get(l.valuePath(name))
		if err != nil {
			return driver.Value{}, unless(err, zk.ErrNoNode)
		}
		return driver.Value{Data: data, Version: stat.Mzxid}, nil
	})
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	err := l.do(ctx, func() error { return l.swap(l.valuePath(name), version, data) })
	if is(err, zk.ErrNodeExists, zk.ErrNoNode, zk.ErrBadVersion) {
		return driver.ErrConflict
	}
	return err
}

func (l *lease) swap(path string, version int64, data []byte) error {
	if version == 0 && len(data) > 0 {
		return l.create(path, data, zk.FlagPersistent)
	}
	found, stat, err := l.conn.Exists(path) // the stat of a missing node is all zeros
	switch {
	case err != nil:
		return err
	case stat.Mzxid != version:
		return driver.ErrConflict
	case !found:
		return nil
	case len(data) == 0:
		defer l.touch(above(path))
		return l.conn.Delete(path, stat.Version)
	}
	_, err = l.conn.Set(path, data, stat.Version)
	return err
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	path := l.valuePath(name)
	return l.awaitUnless(ctx, l.watch(path, onNode), func() (bool, error) {
		_, stat, err := l.conn.Exists(path)
		return err == nil && stat.Mzxid != version, err
	})
}
