package etcd

import (
	"context"
	"errors"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

var errIncomplete = errors.New("the answer to a transaction does not match its operations")

// checkAnswers fails a transaction unless each operation has its answer, so that callers can index them.
func checkAnswers(ctx context.Context, method string, in, out any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, in, out, cc, options...)
	asked, _ := in.(*pb.TxnRequest)
	if got, isTxn := out.(*pb.TxnResponse); err == nil && isTxn && !answersAll(asked, got) {
		return errIncomplete
	}
	return err
}

func answersAll(asked *pb.TxnRequest, got *pb.TxnResponse) bool {
	ops, answers := asked.GetFailure(), got.GetResponses()
	if got.GetSucceeded() || len(asked.GetCompare()) == 0 {
		ops = asked.GetSuccess()
	}
	if len(answers) != len(ops) {
		return false
	}
	for i, op := range ops {
		if nested := op.GetRequestTxn(); nested != nil && !answersAll(nested, answers[i].GetResponseTxn()) {
			return false
		}
	}
	return true
}
