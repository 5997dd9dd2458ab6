package redis

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/ticketlock/ticketlock/lock/driver"
)

func (l *lease) Load(ctx context.Context, name string) (driver.Value, error) {
	fields, err := l.eval(ctx, l.calls, loadScript, []string{l.value(name)}).StringSlice()
	if err != nil || fields[0] == "0" {
		return driver.Value{}, err
	}
	version, err := strconv.ParseInt(fields[0], 10, 64)
	if err != nil {
		return driver.Value{}, fmt.Errorf("%w: the key %s is damaged: %w", driver.ErrRefused, l.value(name), err)
	}
	return driver.Value{Version: version, Data: []byte(fields[1])}, nil
}

func (l *lease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	return l.eval(ctx, l.calls, swapScript, []string{l.value(name)}, version, string(data), rand.Text()).Err()
}

func (l *lease) AwaitValue(ctx context.Context, name string, version int64) error {
	return l.listener.awaitChannel(ctx, l.value(name), func() (bool, error) {
		value, err := l.Load(ctx, name)
		return value.Version != version, err
	})
}
