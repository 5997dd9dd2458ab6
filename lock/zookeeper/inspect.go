package zookeeper

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

// Names walks the tree a level at a time. It passes over what we may not read.
func (l *lease) Names(ctx context.Context, prefix string) (names []string, err error) {
	level := []string{l.root}
	if slash := strings.LastIndexByte(prefix, '/'); slash >= 0 {
		level[0] = l.dir(prefix[:slash])
	}
	for err = l.session.Do(ctx, zkwire.Sync()).Err; len(level) > 0 && err == nil; {
		var found []string
		found, level, err = l.explore(ctx, level, prefix)
		names = append(names, found...)
	}
	slices.Sort(names)
	return slices.Compact(names), translate(err)
}

// explore returns the names among dirs that have claims, and the nodes below that may lead to more.
func (l *lease) explore(ctx context.Context, dirs []string, prefix string) (names, below []string, err error) {
	listings := each(dirs, func(dir string) zkwire.Op { return zkwire.Children(cmp.Or(dir, "/")) })
	for i, r := range l.session.Pipeline(ctx, listings...) {
		err = cmp.Or(err, unless(r.Err, zkwire.ErrNoNode, zkwire.ErrNoAuth))
		name, claimed := l.nameOf(dirs[i]), false
		if owner, ok := strings.CutSuffix(name, "/"+leasesChild); ok && len(semaphoreLeases(r.Names)) > 0 {
			name, claimed = owner, true
		}
		for _, child := range r.Names {
			path := dirs[i] + "/" + child
			if _, isClaim := parseNode(child); isClaim {
				claimed = true
			} else if name := l.nameOf(path); strings.HasPrefix(name, prefix) && l.dir(name) == path {
				below = append(below, path)
			}
		}
		if claimed && name != "" && strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	return names, below, err
}

var errReplaced = errors.New("a writer may have been replaced by a reader, which the listing missed")

func (l *lease) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	for dir := l.dir(name); ; {
		queue, err := l.withSemaphore(ctx, dir, l.fresh(ctx, zkwire.Children(dir)))
		if err != nil {
			return nil, err
		}
		if records, err := l.describe(ctx, dir, queue); !errors.Is(err, errReplaced) {
			return records, translate(err)
		}
	}
}

// describe reads the nodes of a queue, and leaves out those that have gone since it was listed.
func (l *lease) describe(ctx context.Context, dir string, queue []node) (records []driver.Record, err error) {
	reads := each(queue, func(n node) zkwire.Op { return zkwire.Get(dir + "/" + n.Key) })
	for i, r := range l.session.Pipeline(ctx, reads...) {
		n := queue[i]
		if r.Err != nil {
			err = cmp.Or(err, unless(r.Err, zkwire.ErrNoNode), l.checkLowered(ctx, dir, n))
			continue
		}
		record := driver.Record{
			Claim: n.Claim, Serial: cmp.Or(n.serial, r.Stat.Czxid), Note: r.Data,
			Age: time.Since(r.Stat.Created()), Broken: n.id != "" && r.Stat.Version > 0,
		}
		if n.id == "" {
			record.Foreign, record.Recipe, record.Overtakes = true, recipes[n.recipe].Theirs, overtakes(queue[:i], n)
		}
		if n.recipe == semaphoreRecipe && !record.Overtakes { // only the last can be waiting, and then it holds the mutex
			record.Overtakes = i < len(queue)-1 || len(l.session.Do(ctx, zkwire.Children(dir+"/"+locksChild)).Names) == 0
		}
		records = append(records, record)
	}
	return records, err
}

// checkLowered fails if a node that has gone lives on as a reader.
func (l *lease) checkLowered(ctx context.Context, dir string, gone node) error {
	if gone.Kind != driver.Writer {
		return nil
	}
	r := l.session.Do(ctx, zkwire.Children(dir))
	if slices.ContainsFunc(parseQueue(r.Names), func(n node) bool { return n.sequence == gone.sequence }) {
		return errReplaced
	}
	return unless(r.Err, zkwire.ErrNoNode)
}

func (l *lease) Break(ctx context.Context, name, key string) error {
	path := l.dir(name) + "/" + key
	var r zkwire.Result
	if n, _ := parseNode(key); n.id == "" {
		r = l.session.Do(ctx, zkwire.Delete(path, zkwire.AnyVersion))
	} else if r = l.session.Do(ctx, zkwire.Get(path)); r.Err == nil {
		r = l.session.Do(ctx, zkwire.Set(path, r.Data, zkwire.AnyVersion))
	}
	return translate(unless(r.Err, zkwire.ErrNoNode))
}
