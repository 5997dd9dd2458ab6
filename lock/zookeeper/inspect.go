package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// Names walks the tree a level at a time. It passes over what we may not read.
func (l *lease) Names(ctx context.Context, prefix string) ([]string, error) {
	start := l.config.Root
	if slash := strings.LastIndexByte(prefix, '/'); slash >= 0 {
		start = l.dir(prefix[:slash])
	}
	return call(ctx, l, func() (names []string, err error) {
		err = l.catchUp()
		for level := []string{start}; len(level) > 0 && err == nil; err = cmp.Or(err, ctx.Err()) {
			var found []string
			found, level, err = l.explore(level, prefix)
			names = append(names, found...)
		}
		return names, err
	})
}

// explore returns the names among dirs that have claims, and the nodes below that may lead to more.
func (l *lease) explore(dirs []string, prefix string) (names, below []string, err error) {
	children := make([][]string, len(dirs))
	err = pipeline(len(dirs), func(i int) (err error) {
		children[i], _, err = l.conn.Children(cmp.Or(dirs[i], "/"))
		return unless(err, zk.ErrNoNode, zk.ErrNoAuth)
	})
	for i, dir := range dirs {
		claimed := false
		for _, child := range children[i] {
			path := dir + "/" + child
			if _, isClaim := parseNode(child); isClaim {
				claimed = true
			} else if name := l.nameOf(path); strings.HasPrefix(name, prefix) && l.dir(name) == path {
				below = append(below, path)
			}
		}
		if name := l.nameOf(dir); claimed && name != "" && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, below, err
}

func (l *lease) nameOf(dir string) string {
	return unescape(strings.TrimPrefix(dir[len(l.config.Root):], "/"))
}

func (l *lease) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	dir := l.dir(name)
	return call(ctx, l, func() ([]driver.Record, error) {
		for {
			queue, err := l.listFresh(dir)
			if err != nil {
				return nil, err
			}
			records, err := l.describe(dir, queue)
			if !errors.Is(err, errReplaced) || ctx.Err() != nil {
				return records, err
			}
		}
	})
}

var errReplaced = errors.New("a writer was replaced by a reader")

// describe reads the nodes of a queue, and leaves out those that have gone since it was listed.
func (l *lease) describe(dir string, queue []node) ([]driver.Record, error) {
	records := make([]driver.Record, len(queue))
	err := pipeline(len(queue), func(i int) error {
		n := queue[i]
		data, stat, err := l.conn.Get(dir + "/" + n.Key)
		if errors.Is(err, zk.ErrNoNode) {
			return l.checkLowered(dir, n)
		}
		if err == nil {
			records[i] = driver.Record{
				Claim: n.Claim, Serial: cmp.Or(n.serial, stat.Czxid), Note: data, Foreign: n.id == "",
				Age: time.Since(time.UnixMilli(stat.Ctime)), Broken: n.id != "" && stat.Version > 0,
			}
		}
		return err
	})
	return slices.DeleteFunc(records, func(r driver.Record) bool { return r.Key == "" }), err
}

// checkLowered fails if a node that has gone lives on as a reader, which the listing missed.
func (l *lease) checkLowered(dir string, gone node) error {
	if gone.Kind != driver.Writer {
		return nil
	}
	queue, err := l.list(dir)
	if slices.ContainsFunc(queue, func(n node) bool { return n.sequence == gone.sequence }) {
		return errReplaced
	}
	return err
}

func (l *lease) Break(ctx context.Context, name, key string) error {
	path := l.dir(name) + "/" + key
	return l.do(ctx, func() error {
		if n, _ := parseNode(key); n.id == "" {
			return unless(l.conn.Delete(path, -1), zk.ErrNoNode)
		}
		note, _, err := l.conn.Get(path)
		if err == nil {
			_, err = l.conn.Set(path, note, -1)
		}
		return unless(err, zk.ErrNoNode)
	})
}
