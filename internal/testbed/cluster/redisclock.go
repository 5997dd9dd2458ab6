package cluster

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"
)

//go:embed shim/clock.c
var clockSource string

// A RedisClock is the wall clock of one Redis process, and of nothing else.
type RedisClock struct{ offsetFile string }

// RedisClock restarts a new Redis with a library that shifts its clock. It needs
// Linux and a C compiler.
func (c *Cluster) RedisClock(ctx context.Context, r *Redis) (*RedisClock, error) {
	dir, err := c.Dir("clock")
	if err != nil {
		return nil, err
	}
	clock := &RedisClock{filepath.Join(dir, "offset")}
	library := filepath.Join(dir, "clock.so")
	if err := errors.Join(clock.Shift(0), compileLibrary(ctx, library, clockSource, "OFFSET_FILE", clock.offsetFile)); err != nil {
		return nil, err
	}
	r.setenv("LD_PRELOAD=" + library)
	return clock, r.Restart(ctx)
}

// Shift sets how far the clock is ahead of the true time, in whole seconds.
func (c *RedisClock) Shift(ahead time.Duration) error {
	file, err := os.OpenFile(c.offsetFile, os.O_CREATE|os.O_WRONLY, 0o600) // the server has it mapped, so it must not shrink
	if err != nil {
		return err
	}
	return errors.Join(binary.Write(file, binary.NativeEndian, int64(ahead/time.Second)), file.Close())
}
