// Package cluster starts and breaks real servers on loopback, for tests and
// for the lab. The servers are Debian's, and run with or without root.
//
// A [Cluster] owns the ports, files and processes of all that it starts. They
// go when it is closed, or when the program ends in any other way.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Ports come from below the range that kernels use for outgoing connections,
// so that none of those takes the port of a server while it is down.
const (
	firstPort = 12000
	lastPort  = 32000
	loopback  = "127.0.0.1"
)

// reaperScript outlives the program. When its input closes, it ends each
// process group still listed in $1/running, with the signal named there.
const reaperScript = `read -r _
for f in "$1"/running/*; do
	[ -f "$f" ] && kill -s "$(cat "$f")" -- "-${f##*/}" && kill -s CONT -- "-${f##*/}"
done
rm -rf "$1" || { sleep 2; rm -rf "$1"; }`

// A Cluster is a set of servers on this machine. It is safe for concurrent use.
type Cluster struct {
	root string

	mu       sync.Mutex
	cleanups []func()
}

// New returns an empty cluster, with a directory under [os.TempDir].
func New() (*Cluster, error) {
	root, err := os.MkdirTemp("", "ticketlock-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{root: root}
	// Servers that refuse to run as root must be able to reach their data.
	err = errors.Join(os.Chmod(root, 0o711), os.Mkdir(filepath.Join(root, "running"), 0o700))
	if err == nil {
		err = c.startReaper()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare a cluster: %w", err), os.RemoveAll(root))
	}
	return c, nil
}

func (c *Cluster) startReaper() error {
	reaper := exec.Command("sh", "-c", reaperScript, "reaper", c.root)
	reaper.SysProcAttr = ownGroup(nil) // out of reach of the terminal's Ctrl-C
	input, err := reaper.StdinPipe()
	if err != nil {
		return err
	}
	if err := reaper.Start(); err != nil {
		return err
	}
	c.onClose(func() {
		_ = input.Close()
		_ = reaper.Wait()
	})
	return nil
}

// Close ends every process and link, newest first, and removes their files.
func (c *Cluster) Close() {
	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (c *Cluster) onClose(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

// Dir makes a new directory that lasts as long as the cluster.
func (c *Cluster) Dir(name string) (string, error) {
	return os.MkdirTemp(c.root, name+"-")
}

// Addr reserves a free loopback host:port until the cluster is closed. No
// other cluster, in any process, is given the same one meanwhile.
func (c *Cluster) Addr() (string, error) {
	var err error
	for range 200 {
		var addr string
		if addr, err = c.reserve(firstPort + rand.IntN(lastPort-firstPort)); err == nil {
			return addr, nil
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// reserve holds the UDP port of the same number as a lock on the TCP port,
// which it leaves free for the server.
func (c *Cluster) reserve(port int) (string, error) {
	addr := net.JoinHostPort(loopback, strconv.Itoa(port))
	reservation, err := net.ListenPacket("udp", addr)
	if err != nil {
		return "", err
	}
	if err := tryBind(port); err != nil {
		return "", errors.Join(err, reservation.Close())
	}
	c.onClose(func() { _ = reservation.Close() })
	return addr, nil
}

func (c *Cluster) addrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		var err error
		if addrs[i], err = c.Addr(); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}

// A site is where one server lives.
type site struct{ dir, addr string }

func (c *Cluster) site(name string) (site, error) {
	dir, err := c.Dir(name)
	if err != nil {
		return site{}, err
	}
	addr, err := c.Addr()
	return site{dir, addr}, err
}

// write puts a file of lines in the site's directory and returns its path.
func (s site) write(name string, lines ...string) (string, error) {
	path := filepath.Join(s.dir, name)
	return path, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644)
}

// Port returns the port of a host:port address.
func Port(addr string) string {
	return addr[strings.LastIndexByte(addr, ':')+1:]
}

// Listening returns a [Command.Ready] check that passes once addr accepts
// connections.
func Listening(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
