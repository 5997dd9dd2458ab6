package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

var errMaybeStored = errors.New("etcd ran out of space, and may have stored the value")

func (b *Backend) valueKey(name string) string { return b.config.Prefix + valuesFolder + name }

func valueOf(found *clientv3.GetResponse) driver.Value {
	if len(found.Kvs) == 0 {
		return driver.Value{}
	}
	return driver.Value{Data: found.Kvs[0].Value, Version: found.Kvs[0].ModRevision}
}

// Load reads a value, as [driver.Values] describes. It needs no lease.
func (b *Backend) Load(ctx context.Context, name string) (driver.Value, error) {
	found, err := b.get(ctx, b.valueKey(name))
	if err != nil {
		return driver.Value{}, err
	}
	return valueOf(found), nil
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	key := l.valueKey(name)
	write := clientv3.OpPut(key, string(data))
	if len(data) == 0 {
		write = clientv3.OpDelete(key)
	}
	done, err := l.txn(ctx, unchanged(key, version), write)
	if errors.Is(err, rpctypes.ErrNoSpace) { // the write that fills the quota is refused, but is kept
		if now, failure := l.Load(ctx, name); failure != nil || now.Version != version {
			return errMaybeStored
		}
	}
	if err == nil && !done.Succeeded {
		return driver.ErrConflict
	}
	return err
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	return l.awaitWrite(ctx, l.valueKey(name), version)
}
