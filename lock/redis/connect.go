package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
	"github.com/ticketlock/ticketlock/lock/driver"
)

const poolSize = 8

func checkModel(client goredis.UniversalClient) error {
	single, _ := client.(*goredis.Client)
	cluster, _ := client.(*goredis.ClusterClient)
	if single == nil && cluster == nil {
		return fmt.Errorf("the client, of type %T, must be a *redis.Client or a *redis.ClusterClient, and not nil", client)
	}
	return nil
}

// dial returns a new client for the model's servers, whose calls end at their
// context's deadline. A connection lasts at most maxAge, unless that is zero.
// check runs on each new one, after the model's own OnConnect.
func dial(model goredis.UniversalClient, maxAge time.Duration, check onConnect) goredis.UniversalClient {
	quiet := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if cluster, ok := model.(*goredis.ClusterClient); ok {
		o := cluster.Options()
		return redisconn.ReportFull(goredis.NewClusterClient(&goredis.ClusterOptions{
			Addrs: slices.Clone(o.Addrs), ClusterSlots: o.ClusterSlots, Dialer: o.Dialer, TLSConfig: o.TLSConfig,
			OnConnect: check.after(o.OnConnect), ClientName: o.ClientName, NewClient: o.NewClient,
			Username: o.Username, Password: o.Password, CredentialsProvider: o.CredentialsProvider,
			CredentialsProviderContext: o.CredentialsProviderContext, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
			Protocol: 2, PoolSize: poolSize, ConnMaxLifetime: maxAge, DialerRetries: 1, MaxRetries: -1,
			ContextTimeoutEnabled: true, DisableIdentity: true, MaintNotificationsConfig: quiet,
		}))
	}
	o := model.(*goredis.Client).Options()
	return redisconn.ReportFull(goredis.NewClient(&goredis.Options{
		Network: o.Network, Addr: o.Addr, DB: o.DB, Dialer: o.Dialer, TLSConfig: o.TLSConfig,
		OnConnect: check.after(o.OnConnect), ClientName: o.ClientName,
		Username: o.Username, Password: o.Password, CredentialsProvider: o.CredentialsProvider,
		CredentialsProviderContext: o.CredentialsProviderContext, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		Protocol: 2, PoolSize: poolSize, PipelinePoolSize: -1, ConnMaxLifetime: maxAge, DialerRetries: 1, MaxRetries: -1,
		ContextTimeoutEnabled: true, DisableIdentity: true, MaintNotificationsConfig: quiet,
	}))
}

type onConnect func(context.Context, *goredis.Conn) error

// after returns a function that calls first, unless that is nil, and then f.
func (f onConnect) after(first onConnect) onConnect {
	if first == nil {
		return f
	}
	return func(ctx context.Context, conn *goredis.Conn) error {
		if err := first(ctx, conn); err != nil {
			return err
		}
		return f(ctx, conn)
	}
}

// interruptibly returns as soon as ctx ends, whereas go-redis heeds only a deadline
// once it has sent a command. The call then ends by itself, or with its lease.
func interruptibly[T any](ctx context.Context, call func() (T, error)) (T, error) {
	type result struct {
		answer T
		err    error
	}
	done := make(chan result, 1)
	go func() {
		answer, err := call()
		done <- result{answer, err}
	}()
	select {
	case r := <-done:
		return r.answer, classify(r.err)
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// classify turns the answers that would be the same next time into the driver's errors.
func classify(err error) error {
	if err == nil {
		return nil
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	reply, ok := errors.AsType[goredis.Error](err)
	if !ok {
		return err
	}
	switch code, _, _ := strings.Cut(reply.Error(), " "); code {
	case "EXPIRED":
		return driver.ErrExpired
	case "CONFLICT":
		return driver.ErrConflict
	case "ERR", "NOAUTH", "WRONGPASS", "NOPERM", "DENIED", "OOM", "WRONGTYPE":
		return fmt.Errorf("%w: %w", driver.ErrRefused, err)
	}
	return err
}
