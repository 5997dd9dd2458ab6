package shop

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// A recipe blocks until conn holds the lock at path, and returns its release.
type recipe func(conn *zk.Conn, path string) (release func() error, err error)

// ownConnection guards each request with a ZooKeeper connection of its own.
func ownConnection(addr string, session time.Duration, acquire recipe) guard {
	const buffer = 128 << 10 // the default would cost 3 MB for each buyer
	return func(_ context.Context, sale string, work func(int64) error) error {
		conn, _, err := zk.Connect([]string{addr}, session,
			zk.WithLogInfo(false), zk.WithMaxBufferSize(buffer), zk.WithMaxConnBufferSize(buffer))
		if err != nil {
			return err
		}
		defer conn.Close()
		release, err := acquire(conn, "/"+sale)
		if err != nil {
			return err
		}
		return errors.Join(work(0), release())
	}
}

func ephemeralHerd(conn *zk.Conn, path string) (func() error, error) {
	return herd(conn, path, zk.FlagEphemeral)
}

// persistentHerd leaves its node behind if the holder dies.
func persistentHerd(conn *zk.Conn, path string) (func() error, error) {
	return herd(conn, path, zk.FlagPersistent)
}

// herd races to create one node. Every loser watches it, so each release wakes
// them all.
func herd(conn *zk.Conn, path string, flags int32) (func() error, error) {
	for {
		if _, err := conn.Create(path, nil, flags, zk.WorldACL(zk.PermAll)); !errors.Is(err, zk.ErrNodeExists) {
			return func() error { return conn.Delete(path, -1) }, err
		}
		_, _, deleted, err := conn.GetW(path)
		if err == nil {
			<-deleted
		} else if !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
	}
}

// queue is ZooKeeper's own recipe: sequential nodes, each watching the one before.
func queue(conn *zk.Conn, path string) (func() error, error) {
	mutex := zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
	return mutex.Unlock, mutex.Lock()
}
