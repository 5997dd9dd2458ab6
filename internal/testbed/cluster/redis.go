package cluster

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// RedisOptions changes a Redis that by default syncs every write to disk
// before it answers, and evicts nothing.
type RedisOptions struct {
	Config   []string // more lines of redis.conf, which override ours
	Password string
	TLS      bool // clients must use TLS; their own certificate is optional
}

// A Redis is one Redis server.
type Redis struct {
	*Process
	Addr        string
	Password    string
	Certificate *Certificate // nil without TLS
}

// Redis starts a Redis server and waits until it answers.
func (c *Cluster) Redis(ctx context.Context, opts RedisOptions) (*Redis, error) {
	r, err := c.planRedis(opts)
	if err != nil {
		return nil, err
	}
	return c.startDataRedis(ctx, r, opts.Config...)
}

// RedisReplica starts a replica with primary's password and certificate, and
// waits until it is in step. It replicates from via, which is primary.Addr or
// the address of a [Link] to it.
func (c *Cluster) RedisReplica(ctx context.Context, primary *Redis, via string, config ...string) (*Redis, error) {
	config = append([]string{"replicaof " + loopback + " " + Port(via)}, config...)
	replica, err := c.startDataRedis(ctx, *primary, config...)
	if err != nil {
		return nil, err
	}
	return replica, replica.awaitReply(ctx, "master_link_status:up", "INFO", "replication")
}

// planRedis returns a server with only its credentials set.
func (c *Cluster) planRedis(opts RedisOptions) (r Redis, err error) {
	r.Password = opts.Password
	if opts.TLS {
		r.Certificate, err = c.certificate()
	}
	return r, err
}

func (c *Cluster) startDataRedis(ctx context.Context, like Redis, config ...string) (*Redis, error) {
	return c.startRedis(ctx, like, append([]string{
		"appendonly yes",
		"appendfsync always",
		`save ""`,
		"repl-diskless-sync-delay 0",
		"masterauth " + strconv.Quote(like.Password),
	}, config...))
}

// startRedis starts a server with the credentials of like.
func (c *Cluster) startRedis(ctx context.Context, like Redis, config []string, flags ...string) (*Redis, error) {
	path, err := findRedis()
	if err != nil {
		return nil, err
	}
	home, err := c.site("redis")
	if err != nil {
		return nil, err
	}
	r := &Redis{Addr: home.addr, Password: like.Password, Certificate: like.Certificate}
	file, err := home.write("redis.conf", append(r.listenConfig(), config...)...)
	if err != nil {
		return nil, err
	}
	r.Process, err = c.Start(ctx, Command{Name: "redis", Path: path, Args: append([]string{file}, flags...), Dir: home.dir, Ready: r.ready})
	return r, err
}

func findRedis() (string, error) {
	if path, found := Substitute("valkey-server"); found {
		return path, nil
	}
	return Find("redis-server", "redis-server")
}

func (r *Redis) listenConfig() []string {
	lines := []string{"bind " + loopback, "requirepass " + strconv.Quote(r.Password)}
	if r.Certificate == nil {
		return append(lines, "port "+Port(r.Addr))
	}
	return append(lines,
		"port 0",
		"tls-port "+Port(r.Addr),
		"tls-cert-file "+r.Certificate.CertFile,
		"tls-key-file "+r.Certificate.KeyFile,
		"tls-ca-cert-file "+r.Certificate.CertFile,
		"tls-auth-clients optional",
		"tls-replication yes",
		"tls-cluster yes")
}

// URL returns the server's redis:// or rediss:// URL, with its password.
func (r *Redis) URL() string { return r.URLAt(r.Addr) }

// URLAt returns the URL with another address, such as a [Link]'s.
func (r *Redis) URLAt(addr string) string {
	u := url.URL{Scheme: "redis", Host: addr}
	if r.Certificate != nil {
		u.Scheme = "rediss"
	}
	if r.Password != "" {
		u.User = url.UserPassword("", r.Password)
	}
	return u.String()
}

// Client returns a new client that never retries. The caller closes it.
func (r *Redis) Client() *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: r.Addr, Password: r.Password, TLSConfig: r.Certificate.Config(),
		Protocol: 2, MaxRetries: -1, ContextTimeoutEnabled: true, DisableIdentity: true,
	})
}

// Do runs one command on a connection of its own, and returns the reply as text.
func (r *Redis) Do(ctx context.Context, command ...string) (string, error) {
	client := r.Client()
	defer client.Close()
	args := make([]any, len(command))
	for i, word := range command {
		args[i] = word
	}
	reply, err := client.Do(ctx, args...).Result()
	return fmt.Sprint(reply), err
}

func (r *Redis) ready(ctx context.Context) error {
	if err := Listening(r.Addr)(ctx); err != nil {
		return err // the client would log each refused connection
	}
	_, err := r.Do(ctx, "PING")
	return err
}

// awaitReply repeats a command until its reply contains want.
func (r *Redis) awaitReply(ctx context.Context, want string, command ...string) error {
	return r.await(ctx, func(ctx context.Context) error {
		reply, err := r.Do(ctx, command...)
		if err == nil && !strings.Contains(reply, want) {
			return fmt.Errorf("%s lacks %q: %s", command, want, reply)
		}
		return err
	})
}
