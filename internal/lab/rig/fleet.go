// Package rig runs replicas of a seller behind nginx, sends buyers to them, and
// counts what the buyers were told. The seller is ticketd, or anything that
// answers its order route.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// The keys of every ticketd that the rig starts.
const (
	AdminKey = "admin-key-of-the-ticketlab-rig-0001"
	ShopKey  = "shop-key-of-the-ticketlab-rig-0002"
)

// A Seller gives the command for a replica that listens at addr and answers
// GET /readyz.
type Seller func(addr string) cluster.Command

// Ticketd is the seller `program serve` with more flags, such as --store.
func Ticketd(program string, flags ...string) Seller {
	return func(addr string) cluster.Command {
		return cluster.Command{
			Path: program,
			Args: append([]string{"serve", "--listen", addr}, flags...),
			Env:  []string{"TICKETD_ADMIN_KEY=" + AdminKey, "TICKETD_SHOP_KEY=" + ShopKey},
		}
	}
}

// FindTicketd is [FindCommand] for ticketd.
func FindTicketd(ctx context.Context, c *cluster.Cluster) (string, error) {
	return FindCommand(ctx, c, "ticketd")
}

// FindCommand returns the command of ours that lies beside the running program,
// or else builds it from the checkout that holds the working directory.
func FindCommand(ctx context.Context, c *cluster.Cluster, name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
		return path, nil
	}
	path, err := c.Build(ctx, "cmd/"+name)
	if err != nil {
		return "", fmt.Errorf("put %s beside %s, or run from a checkout: %w", name, self, err)
	}
	return path, nil
}

// A Replica is one process of a seller, and a client that goes straight to it.
type Replica struct {
	*cluster.Process
	*Client
	Addr string
}

// StartReplica starts one replica and waits until it is ready.
func StartReplica(ctx context.Context, c *cluster.Cluster, seller Seller) (*Replica, error) {
	replicas, err := startReplicas(ctx, c, 1, seller)
	if err != nil {
		return nil, err
	}
	return replicas[0], nil
}

// startReplicas asks for the commands one by one, and runs them all at once.
func startReplicas(ctx context.Context, c *cluster.Cluster, n int, seller Seller) ([]*Replica, error) {
	var replicas []*Replica
	var starts errgroup.Group
	for range n {
		addr, err := c.Addr()
		if err != nil {
			return nil, errors.Join(err, starts.Wait())
		}
		r, command := &Replica{Client: NewClient("http://" + addr), Addr: addr}, seller(addr)
		command.Ready = r.Ready
		starts.Go(func() (err error) {
			r.Process, err = c.Start(ctx, command)
			return err
		})
		replicas = append(replicas, r)
	}
	return replicas, starts.Wait()
}

// A Fleet is replicas behind nginx, and a client that goes through nginx.
type Fleet struct {
	*Client
	Nginx    *cluster.Nginx
	Replicas []*Replica
}

// StartFleet starts n replicas, all at once, and deploy/nginx.conf before them.
func StartFleet(ctx context.Context, c *cluster.Cluster, n int, seller Seller) (*Fleet, error) {
	replicas, err := startReplicas(ctx, c, n, seller)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Replicas: replicas}
	var opts cluster.NginxOptions
	for _, r := range f.Replicas {
		opts.Upstreams = append(opts.Upstreams, r.Addr)
	}
	if f.Nginx, err = c.Nginx(ctx, opts); err != nil {
		return nil, err
	}
	f.Client = NewClient(f.Nginx.URL())
	return f, nil
}

// Audit has the ticketd at program check the ledgers of some sales in store. Its
// error holds the findings.
func Audit(ctx context.Context, program, store string, sales ...string) error {
	if output, err := exec.CommandContext(ctx, program, append([]string{"audit", "--store", store}, sales...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ticketd audit: %w\n%s", err, output)
	}
	return nil
}
