package cluster

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// A Snapshot is a copy of a SQL server's data at one instant, as a snapshot of
// its disk would be.
type Snapshot struct {
	process    *Process
	restart    func(context.Context) error
	data, copy string
}

// Snapshot copies the server's data. The server is frozen meanwhile, and keeps
// its connections.
func (p *Postgres) Snapshot(ctx context.Context) (*Snapshot, error) {
	s, err := takeSnapshot(ctx, p.Process, p.Restart)
	if err != nil {
		return nil, err
	}
	// Another process may have that id by the time the copy is put back.
	return s, os.RemoveAll(filepath.Join(s.copy, "postmaster.pid"))
}

// Snapshot is like [Postgres.Snapshot].
func (m *MariaDB) Snapshot(ctx context.Context) (*Snapshot, error) {
	return takeSnapshot(ctx, m.Process, m.Restart)
}

func takeSnapshot(ctx context.Context, p *Process, restart func(context.Context) error) (*Snapshot, error) {
	dir, err := os.MkdirTemp(p.Dir(), "snapshot-")
	if err != nil {
		return nil, err
	}
	s := &Snapshot{process: p, restart: restart, data: filepath.Join(p.Dir(), "data"), copy: filepath.Join(dir, "data")}
	p.Freeze()
	defer p.Thaw()
	return s, copyTree(ctx, s.data, s.copy)
}

// PutBack crashes the server, replaces its data with the copy, and starts it
// again on the same port. It can be called more than once.
func (s *Snapshot) PutBack(ctx context.Context) error {
	s.process.close()
	if err := os.RemoveAll(s.data); err != nil {
		return err
	}
	if err := copyTree(ctx, s.copy, s.data); err != nil {
		return err
	}
	return s.restart(ctx)
}

func copyTree(ctx context.Context, from, to string) error {
	return runToEnd(exec.CommandContext(ctx, "cp", "-a", from, to))
}
