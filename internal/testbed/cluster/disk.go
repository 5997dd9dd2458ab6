package cluster

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

//go:embed shim/syncs.c
var syncsSource string

// A Disk is the disk of a Redis, whose power can be cut. Killing a process
// alone loses nothing, since the kernel still has what it wrote.
type Disk struct {
	redis *Redis
	log   string // a line "INODE SIZE" for each sync that has finished
	delay string // holds the microseconds that each sync takes longer
}

// RedisDisk restarts a new Redis with a library that logs its syncs. It needs
// Linux and a C compiler.
func (c *Cluster) RedisDisk(ctx context.Context, r *Redis) (*Disk, error) {
	dir, err := c.Dir("disk")
	if err != nil {
		return nil, err
	}
	d := &Disk{redis: r, log: filepath.Join(dir, "synced"), delay: filepath.Join(dir, "delay")}
	library := filepath.Join(dir, "syncs.so")
	err = compileLibrary(ctx, library, syncsSource, "LOG_FILE", d.log, "DELAY_FILE", d.delay)
	if err = errors.Join(err, os.WriteFile(d.log, nil, 0o600)); err != nil {
		return nil, err
	}
	r.setenv("LD_PRELOAD=" + library)
	return d, r.Restart(ctx)
}

// SlowSyncs makes each sync take longer by delay, until the power is cut.
func (d *Disk) SlowSyncs(delay time.Duration) error {
	return os.WriteFile(d.delay, fmt.Append(nil, delay.Microseconds()), 0o600)
}

// CutPower kills the server, and cuts its append-only files back to what it had
// synced. [Process.Restart] brings the power back.
func (d *Disk) CutPower() error {
	d.redis.Kill()
	synced, err := d.syncedSizes()
	if err != nil {
		return err
	}
	// Redis syncs its other files before it gives them their names.
	paths, _ := filepath.Glob(filepath.Join(d.redis.Dir(), "appendonlydir", "*.incr.aof"))
	for _, path := range paths {
		file, err := os.Stat(path)
		if err != nil {
			return err
		}
		if err := os.Truncate(path, min(file.Size(), synced[inode(file)])); err != nil {
			return err
		}
	}
	return d.SlowSyncs(0)
}

func (d *Disk) syncedSizes() (byInode map[uint64]int64, err error) {
	log, err := os.ReadFile(d.log)
	if err != nil {
		return nil, err
	}
	byInode = map[uint64]int64{}
	for line := range strings.Lines(string(log)) {
		var inode uint64
		var size int64
		if _, err := fmt.Sscan(line, &inode, &size); err != nil {
			return nil, fmt.Errorf("read the log of syncs at %q: %w", line, err)
		}
		byInode[inode] = size
	}
	return byInode, nil
}
