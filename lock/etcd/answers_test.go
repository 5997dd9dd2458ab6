package etcd

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// faultyProxy grants leases, lists a key that nobody asked for, and leaves out the answers of a transaction.
type faultyProxy struct {
	pb.UnimplementedKVServer
	pb.UnimplementedLeaseServer
}

func (*faultyProxy) LeaseGrant(context.Context, *pb.LeaseGrantRequest) (*pb.LeaseGrantResponse, error) {
	return &pb.LeaseGrantResponse{ID: 1, TTL: 60}, nil
}

func (*faultyProxy) Range(context.Context, *pb.RangeRequest) (*pb.RangeResponse, error) {
	return &pb.RangeResponse{Kvs: []*mvccpb.KeyValue{{Key: []byte("x")}}}, nil
}

func (*faultyProxy) Txn(context.Context, *pb.TxnRequest) (*pb.TxnResponse, error) {
	return &pb.TxnResponse{Succeeded: true}, nil
}

func TestAMalformedAnswerCrashesNothing(t *testing.T) {
	t.Parallel()
	listener, server := must(net.Listen("tcp", "127.0.0.1:0"))(t), grpc.NewServer()
	pb.RegisterKVServer(server, new(faultyProxy))
	pb.RegisterLeaseServer(server, new(faultyProxy))
	go func() { _ = server.Serve(listener) }() // until Stop
	defer server.Stop()
	b := backend(t, "etcd://"+listener.Addr().String())
	defer b.Close()
	l := must(b.Open(soon(t), time.Minute, nil))(t)

	join := driver.Change{Op: driver.Join, Name: "name", ID: "id", Shape: driver.Mutex.Shape()}
	if err := l.Commit(soon(t), []driver.Change{join})[0].Err; !errors.Is(err, errIncomplete) {
		t.Errorf("Commit: error = %v, want %v", err, errIncomplete)
	}
	if _, err := l.Ahead(soon(t), "name", "id"); !errors.Is(err, driver.ErrGone) {
		t.Errorf("Ahead: error = %v, want ErrGone", err)
	}
}
