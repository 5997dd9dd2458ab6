package redisconn

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// ErrFull means that a call was not sent, because the server took no more connections.
var ErrFull = errors.New("the Redis server has reached maxclients, and takes no more connections")

// ReportFull makes a client's calls fail with [ErrFull] where that is the cause.
// Left alone, go-redis takes the refusal for an old server's answer to HELLO,
// goes on, and reports only that the connection was closed.
func ReportFull(client redis.UniversalClient) redis.UniversalClient {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(fullHook{}) })
	} else {
		client.AddHook(fullHook{})
	}
	return client
}

type fullHook struct{}

func (fullHook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (fullHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (fullHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if redis.IsMaxClientsError(err) {
			return ErrFull
		}
		return err
	}
}
