package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Open is Parse followed by NewClient.
func Open(rawURL string) (redis.UniversalClient, error) {
	opts, err := Parse(rawURL)
	if err != nil {
		return nil, err
	}
	return NewClient(*opts), nil
}

// NewClient returns a client that connects on first use. Its calls end at
// their context's deadline, or after five seconds without a reply, and it
// never sends a script again that may already have run: only the caller knows
// whether that is safe.
func NewClient(opts redis.UniversalOptions) redis.UniversalClient {
	opts.MaxRetries = -1
	opts.DialerRetries = 1
	opts.ContextTimeoutEnabled = true
	opts.DisableIdentity = true
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	client := ReportFull(redis.NewUniversalClient(&opts))
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.AddHook(scriptsOnce{cluster})
	}
	return client
}

// scriptsOnce is needed because a cluster client resends after a lost reply
// whatever MaxRetries says, out of its allowance for redirections.
type scriptsOnce struct{ cluster *redis.ClusterClient }

func (scriptsOnce) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h scriptsOnce) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return h.observe(ctx, next(ctx, markScript(cmd)))
	}
}

func (h scriptsOnce) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		marked := make([]redis.Cmder, len(cmds))
		for i, cmd := range cmds {
			marked[i] = markScript(cmd)
		}
		return h.observe(ctx, next(ctx, marked))
	}
}

// observe looks for a new master when one has gone silent, as the retries
// would have done.
func (h scriptsOnce) observe(ctx context.Context, err error) error {
	if err != nil && !isReply(err) {
		h.cluster.ReloadState(ctx)
	}
	return err
}

func markScript(cmd redis.Cmder) redis.Cmder {
	if strings.HasPrefix(cmd.Name(), "eval") {
		return unrepeatable{cmd}
	}
	return cmd
}

type unrepeatable struct{ redis.Cmder }

func (unrepeatable) NoRetry() bool { return true }

// isReply tells an error that a server sent from a failure to reach it.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// LogTo sends go-redis's own messages, which repeat errors that it also
// returns, to log at debug level instead of standard error. The setting is
// process-wide, so it is for a main package to call before it opens a client.
func LogTo(log *slog.Logger) { redis.SetLogger(debugLog{log}) }

type debugLog struct{ log *slog.Logger }

func (l debugLog) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, fmt.Sprintf(format, args...))
}
