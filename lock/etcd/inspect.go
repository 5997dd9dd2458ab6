package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// scan visits the keys that start with prefix, a page at a time.
func (b *Backend) scan(ctx context.Context, prefix string, visit func(*mvccpb.KeyValue)) error {
	const page = 1000
	rest := clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix))
	for from := max(prefix, "\x00"); ; {
		found, err := b.get(ctx, from, rest, clientv3.WithLimit(page))
		if err != nil {
			return err
		}
		for _, kv := range found.Kvs {
			visit(kv)
		}
		if !found.More {
			return nil
		}
		from = string(found.Kvs[len(found.Kvs)-1].Key) + "\x00"
	}
}

// Names implements [driver.Lister].
func (b *Backend) Names(ctx context.Context, prefix string) ([]string, error) {
	names := make(map[string]bool)
	err := b.scan(ctx, b.config.Prefix+prefix, func(kv *mvccpb.KeyValue) {
		key := kv.Key[len(b.config.Prefix):]
		end := bytes.LastIndexByte(key, '/')
		// A name never starts with a slash: such keys are under another root.
		if _, ok := parseClaim(kv); ok && end >= len(prefix) && key[0] != '/' {
			names[string(key[:end])] = true
		}
	})
	return slices.Collect(maps.Keys(names)), err
}

// ValueNames lists the names that start with prefix and have a value.
func (b *Backend) ValueNames(ctx context.Context, prefix string) (names []string, err error) {
	folder := b.valueKey("")
	err = b.scan(ctx, folder+prefix, func(kv *mvccpb.KeyValue) { names = append(names, string(kv.Key[len(folder):])) })
	return names, err
}

// Inspect implements [driver.Lister]. It tries every member, since a client that only lists has no renewals to find a silent one.
func (b *Backend) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	var found *clientv3.GetResponse
	err := b.callAny(ctx, func(ctx context.Context, c *connection) (err error) {
		found, err = c.Get(ctx, b.folder(name), clientv3.WithPrefix())
		return err
	})
	if err != nil {
		return nil, err
	}
	return parseQueue(b.folder(name), found.Kvs), nil
}

// Break leaves its mark under the owner's lease, where the owner's Claims finds it.
func (l *lease) Break(ctx context.Context, _, handle string) error {
	key, written := parseHandle(handle)
	found, err := l.get(ctx, key)
	if err != nil || len(found.Kvs) == 0 {
		return err
	}
	op := clientv3.OpPut(slotOf(key)+brokenSuffix, "", clientv3.WithLease(clientv3.LeaseID(found.Kvs[0].Lease)))
	if claim, _ := parseClaim(found.Kvs[0]); claim.Foreign {
		op = clientv3.OpDelete(key)
	}
	if _, err = l.txn(ctx, unchanged(key, written), op); errors.Is(err, driver.ErrExpired) {
		return nil // the owner's lease, and not ours
	}
	return err
}

func (l *lease) Diagnose(ctx context.Context) (findings []driver.Finding, err error) {
	var state *pb.StatusResponse
	var cluster *pb.MemberListResponse
	err = l.call(ctx, func(ctx context.Context, c *connection) (err error) {
		// The client's own Status would open a second connection.
		state, err = pb.NewMaintenanceClient(c.ActiveConnection()).Status(ctx, new(pb.StatusRequest))
		if err == nil {
			cluster, err = pb.NewClusterClient(c.ActiveConnection()).MemberList(ctx, new(pb.MemberListRequest))
		}
		return err
	})
	if errors.Is(err, driver.ErrRefused) {
		return []driver.Finding{{Problem: "the cluster's state was not checked: " + err.Error(), Remedy: "run this check as a user with the role root"}}, nil
	}
	if err != nil {
		return nil, err
	}
	for _, problem := range state.Errors {
		findings = append(findings, driver.Finding{
			Problem: "etcd reports: " + problem,
			Remedy:  "for NOSPACE, set --auto-compaction-retention, and run etcdctl compact, defrag and alarm disarm",
		})
	}
	if voters := slices.DeleteFunc(cluster.Members, (*pb.Member).GetIsLearner); len(voters) < 3 {
		findings = append(findings, driver.Finding{
			Problem: fmt.Sprintf("a lone etcd (%d voting): while one machine is down all locks are lost, and if its disk is lost tokens start again", len(voters)),
			Remedy:  "run a cluster of three or five members",
		})
	}
	return findings, nil
}
