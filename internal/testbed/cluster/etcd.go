package cluster

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// EtcdOptions changes the stock configuration. The zero value is one member.
type EtcdOptions struct {
	Members int      // 1 by default
	Flags   []string // more arguments for each member
	TLS     bool     // clients must use TLS, and show the certificate themselves
}

// An Etcd is a cluster of one or more members.
type Etcd struct {
	Members     []*EtcdMember
	Certificate *Certificate // nil without TLS
}

// An EtcdMember is one server of an [Etcd]. It is ready when it knows a leader.
type EtcdMember struct {
	*Process
	Addr string // for clients

	site
	peerAddr, gateAddr, metricsAddr string

	mu       sync.Mutex
	attached context.Context // ends when the member is isolated
	detach   context.CancelFunc
}

// Etcd starts etcd and waits until every member knows a leader.
func (c *Cluster) Etcd(ctx context.Context, opts EtcdOptions) (*Etcd, error) {
	program, err := Find("etcd", "etcd-server")
	if err != nil {
		return nil, err
	}
	e, err := c.planEtcd(opts)
	if err != nil {
		return nil, err
	}
	for i, m := range e.Members {
		command := Command{Name: fmt.Sprint("etcd-", i+1), Path: program, Args: append(e.arguments(i), opts.Flags...), Dir: m.dir, Ready: m.Ready}
		if m.Process, err = c.spawn(command); err != nil {
			return nil, err
		}
	}
	return e, e.awaitReady(ctx)
}

func (c *Cluster) planEtcd(opts EtcdOptions) (e *Etcd, err error) {
	e = new(Etcd)
	if opts.TLS {
		if e.Certificate, err = c.certificate(); err != nil {
			return nil, err
		}
	}
	for range cmp.Or(opts.Members, 1) {
		home, err := c.site("etcd")
		if err != nil {
			return nil, err
		}
		more, err := c.addrs(3)
		if err != nil {
			return nil, err
		}
		e.Members = append(e.Members, &EtcdMember{Addr: home.addr, site: home, peerAddr: more[0], gateAddr: more[1], metricsAddr: more[2]})
	}
	e.Heal()
	for _, m := range e.Members {
		listener, err := net.Listen("tcp", m.gateAddr)
		if err != nil {
			return nil, err
		}
		gate := &http.Server{Handler: e.gate(m), ReadHeaderTimeout: attemptLimit}
		go func() { _ = gate.Serve(listener) }()
		c.onClose(func() { _ = gate.Close() })
	}
	return e, nil
}

func (e *Etcd) arguments(i int) []string {
	var peers []string
	for n, peer := range e.Members {
		peers = append(peers, fmt.Sprintf("m%d=http://%s", n, peer.gateAddr))
	}
	m, scheme, args := e.Members[i], "http://", []string(nil)
	if cert := e.Certificate; cert != nil {
		scheme = "https://"
		args = []string{"--cert-file", cert.CertFile, "--key-file", cert.KeyFile, "--trusted-ca-file", cert.CertFile, "--client-cert-auth"}
	}
	return append(args, "--name", fmt.Sprint("m", i), "--data-dir", "data", "--logger", "zap", "--log-level", "warn",
		"--listen-client-urls", scheme+m.Addr, "--advertise-client-urls", scheme+m.Addr,
		"--listen-peer-urls", "http://"+m.peerAddr, "--initial-advertise-peer-urls", "http://"+m.gateAddr,
		"--listen-metrics-urls", "http://"+m.metricsAddr, "--initial-cluster", strings.Join(peers, ","))
}

// gate carries what the other members send to m. All of them use one address
// for it, so a [Link] could not tell them apart: their requests say who they are.
func (e *Etcd) gate(m *EtcdMember) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.peerAddr})
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		for _, end := range e.Members {
			if end != m && r.Header.Get("X-PeerURLs") != "http://"+end.gateAddr {
				continue
			}
			attached := end.attachment()
			if attached.Err() != nil {
				panic(http.ErrAbortHandler) // which closes the connection
			}
			defer context.AfterFunc(attached, cancel)()
		}
		proxy.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (m *EtcdMember) attachment() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.attached
}

// Isolate cuts Raft's traffic between a member and the others, while its clients stay connected.
func (m *EtcdMember) Isolate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detach()
}

// Heal undoes every [EtcdMember.Isolate].
func (e *Etcd) Heal() {
	for _, m := range e.Members {
		m.mu.Lock()
		if m.attached == nil || m.attached.Err() != nil {
			m.attached, m.detach = context.WithCancel(context.Background())
		}
		m.mu.Unlock()
	}
}

// Addrs returns the members' client addresses.
func (e *Etcd) Addrs() []string {
	addrs := make([]string, len(e.Members))
	for i, m := range e.Members {
		addrs[i] = m.Addr
	}
	return addrs
}

// Addr returns the client addresses joined by commas.
func (e *Etcd) Addr() string { return strings.Join(e.Addrs(), ",") }

// URL returns etcd://[Etcd.Addr], to which a root path and query may be added.
func (e *Etcd) URL() string { return "etcd://" + e.Addr() }

// Restart kills every member that is running, starts them all, and waits until they know a leader.
func (e *Etcd) Restart(ctx context.Context) error {
	for _, m := range e.Members {
		m.Kill()
	}
	for _, m := range e.Members {
		if err := m.begin(); err != nil {
			return err
		}
	}
	return e.awaitReady(ctx)
}

func (e *Etcd) awaitReady(ctx context.Context) error {
	for _, m := range e.Members {
		if err := m.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a member that is not isolated leads, and returns it.
func (e *Etcd) Leader(ctx context.Context) (*EtcdMember, error) { return e.find(ctx, 1) }

// Follower waits until a member that is not isolated does not lead, and returns it.
func (e *Etcd) Follower(ctx context.Context) (*EtcdMember, error) { return e.find(ctx, 0) }

func (e *Etcd) find(ctx context.Context, isLeader float64) (found *EtcdMember, err error) {
	err = Await(ctx, func(ctx context.Context) error {
		for _, m := range e.Members {
			if value, err := m.Metric(ctx, "etcd_server_is_leader"); err == nil && value == isLeader && m.attachment().Err() == nil {
				found = m
				return nil
			}
		}
		return errors.New("no etcd member has that role")
	})
	return found, err
}

// Metric returns one of the member's Prometheus metrics. The name includes any labels.
func (m *EtcdMember) Metric(ctx context.Context, name string) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second) // it may be frozen
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.metricsAddr+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if value, ok := strings.CutPrefix(lines.Text(), name+" "); ok {
			return strconv.ParseFloat(value, 64)
		}
	}
	return 0, fmt.Errorf("etcd has no metric %s", name)
}

// Ready fails unless the member knows a leader.
func (m *EtcdMember) Ready(ctx context.Context) error {
	if known, err := m.Metric(ctx, "etcd_server_has_leader"); err != nil || known == 0 {
		return cmp.Or(err, errors.New("it knows no leader"))
	}
	return nil
}
