package cluster

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/ticketlock/ticketlock/deploy"
)

// NginxOptions says what nginx stands in front of.
type NginxOptions struct {
	Upstreams []string // the replicas' addresses

	// Config is the text of a whole configuration; the default is
	// deploy/nginx.conf. Its "listen" and upstream "server" lines are
	// rewritten, and nothing else.
	Config string
}

// An Nginx is a running load balancer.
type Nginx struct {
	*Process
	Addr string
}

// Nginx starts nginx and waits until it accepts connections.
func (c *Cluster) Nginx(ctx context.Context, opts NginxOptions) (*Nginx, error) {
	path, err := Find("nginx", "nginx")
	if err != nil {
		return nil, err
	}
	home, err := c.site("nginx")
	if err != nil {
		return nil, err
	}
	config, err := readdress(cmp.Or(opts.Config, deploy.Nginx), home.addr, opts.Upstreams)
	if err != nil {
		return nil, err
	}
	file, err := home.write("nginx.conf", config)
	if err != nil {
		return nil, err
	}
	n := &Nginx{Addr: home.addr}
	n.Process, err = c.Start(ctx, Command{
		Path: path, Args: []string{"-p", home.dir, "-c", file, "-e", "stderr", "-g", "daemon off;"},
		Dir: home.dir, Ready: Listening(home.addr), unprivileged: true,
	})
	return n, err
}

// URL returns http://[Nginx.Addr].
func (n *Nginx) URL() string { return "http://" + n.Addr }

// readdress puts our addresses in a configuration, keeping their parameters.
func readdress(config, addr string, upstreams []string) (string, error) {
	listen := regexp.MustCompile(`(?m)^([ \t]*listen +)[^\s;]+`)
	servers := regexp.MustCompile(`(?m)(?:^[ \t]*server +[^\s;]+:\d+([^;\n]*);.*\n)+`)
	if !listen.MatchString(config) || !servers.MatchString(config) {
		return "", errors.New(`the nginx configuration needs a "listen" line and upstream "server" lines`)
	}
	var ours strings.Builder
	for _, upstream := range upstreams {
		ours.WriteString("server " + upstream + "${1};\n")
	}
	return listen.ReplaceAllString(servers.ReplaceAllString(config, ours.String()), "${1}"+addr), nil
}
