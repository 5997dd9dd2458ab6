package zookeeper

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/lock"
)

var (
	//go:embed testdata/Peer.java
	curatorSource string
	//go:embed testdata/peer.py
	kazooSource string
)

// peer is another library. It starts a command, and delivers the result when that is done.
type peer func(command string) <-chan answer

type answer struct {
	text string
	err  error
}

func processPeer(t *testing.T, command cluster.Command) peer {
	t.Helper()
	process, sent := clustertest.Start(t, command), 0
	return func(command string) <-chan answer {
		sent++
		label, done, ctx := fmt.Sprintf("<%d>", sent), make(chan answer, 1), within(t, 2*time.Minute)
		check(t, process.Send(label+" "+command))
		go func() {
			err := process.AwaitOutput(ctx, label+" done ")
			_, text, _ := strings.Cut(process.Output(), label+" done ")
			done <- answer{strings.TrimSpace(text), err}
		}()
		return done
	}
}

func curator(t *testing.T, addr string, properties ...string) peer {
	t.Helper()
	return processPeer(t, clustertest.Java(t, "Peer", curatorSource).With(properties...).Command(addr))
}

func kazoo(t *testing.T, addr string) peer {
	t.Helper()
	const python = "/usr/bin/python3" // the one that sees Debian's packages
	if exec.CommandContext(t.Context(), python, "-c", "import kazoo").Run() != nil {
		clustertest.Check(t, &cluster.MissingError{Name: "Kazoo", Package: "python3-kazoo"})
	}
	return processPeer(t, cluster.Command{Path: python, Args: []string{"-c", kazooSource, addr}})
}

func goZooKeeper(t *testing.T, addr string) peer {
	t.Helper()
	conn := plainConn(t, addr)
	var held *zk.Lock
	run := func(words []string) error {
		if words[0] == "release" {
			return held.Unlock()
		}
		held = zk.NewLock(conn, words[1], zk.WorldACL(zk.PermAll))
		if words[0] == "mutex" {
			return held.Lock()
		}
		var err error
		for times, _ := strconv.Atoi(words[3]); times > 0 && err == nil; times-- {
			err = errors.Join(held.Lock(), raise(words[2]), held.Unlock())
		}
		return err
	}
	return func(command string) <-chan answer {
		done := make(chan answer, 1)
		go func() { done <- answer{err: run(strings.Fields(command))} }()
		return done
	}
}

func raise(counter string) error {
	text, err := os.ReadFile(counter)
	n, notNumber := strconv.Atoi(string(text))
	return errors.Join(err, notNumber, os.WriteFile(counter, []byte(strconv.Itoa(n+1)), 0o600))
}

func (p peer) does(t *testing.T, command string) string {
	t.Helper()
	a := <-p(command)
	check(t, a.err)
	return a.text
}

func staysOut[T any](t *testing.T, who string, granted <-chan T) {
	t.Helper()
	select {
	case <-granted:
		t.Fatalf("%s did not wait", who)
	case <-time.After(200 * time.Millisecond):
	}
}

// excludeEachOther hands a lock from us to the peer and back.
func excludeEachOther(t *testing.T, c *lock.Client, name string, ours func(context.Context) (*lock.Hold, error), p peer, theirs string) {
	t.Helper()
	h := take(t, ours)
	theirTurn := p(theirs + " /" + name)
	awaitClaims(t, c, name, 2)
	staysOut(t, "the peer", theirTurn)
	check(t, h.Unlock())
	check(t, (<-theirTurn).err)

	ourTurn := inBackground(t, ours)
	if claims := awaitClaims(t, c, name, 2); !claims[0].Foreign || !claims[0].Holding || claims[1].Foreign {
		t.Errorf("claims = %+v, want a foreign holder and then us", claims)
	}
	staysOut(t, "our client", ourTurn)
	p.does(t, "release")
	check(t, (<-ourTurn).Unlock())
}

func TestSharingWithOtherLibraries(t *testing.T) {
	addr := clustertest.SharedZooKeeper(t).Addr()
	c, java := sharedClient(t), curator(t, addr)
	peers := map[string]peer{"Curator": java, "go-zookeeper": goZooKeeper(t, addr), "Kazoo": kazoo(t, addr)}
	raw := plainConn(t, addr)
	persistent := func(name string) string { // Kazoo assumes that a path stays
		_, err := raw.Create("/"+name, nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		check(t, err)
		return name
	}

	for library, p := range peers {
		t.Run("mutex/"+library, func(t *testing.T) {
			name := persistent("mutex-" + library)
			for range 3 { // from the third on, our uncontended path lists nothing
				check(t, take(t, c.Mutex(name).Lock).Unlock())
			}
			excludeEachOther(t, c, name, c.Mutex(name).Lock, p, "mutex")
		})
	}
	t.Run("read and write", func(t *testing.T) { shareReadWrite(t, c, java) })
	t.Run("election", func(t *testing.T) { shareElection(t, c, java) })
	t.Run("unlike recipes", func(t *testing.T) { refuseUnlikeRecipes(t, c, java) })
	t.Run("forced break", func(t *testing.T) { breakForeign(t, c, java) })

	// Curator does not know Kazoo's names, so those two cannot share a lock, with or without us.
	for crowd, others := range map[string][]peer{"Curator and go-zookeeper": {java, peers["go-zookeeper"]}, "Kazoo": {peers["Kazoo"]}} {
		t.Run("counter/"+crowd, func(t *testing.T) { raiseTogether(t, persistent("counter-"+crowd[:5]), others) })
	}
}

func shareReadWrite(t *testing.T, c *lock.Client, java peer) {
	m := c.RWMutex("shared/rw")
	excludeEachOther(t, c, "shared/rw", m.Lock, java, "write")
	excludeEachOther(t, c, "shared/rw", m.Lock, java, "read")
	excludeEachOther(t, c, "shared/rw", m.RLock, java, "write")

	h := take(t, m.Lock)
	reading := java("read /shared/rw")
	awaitClaims(t, c, "shared/rw", 2)
	check(t, h.Downgrade(t.Context()))
	check(t, (<-reading).err)
	java.does(t, "release")
	writing := java("write /shared/rw")
	awaitClaims(t, c, "shared/rw", 2)
	staysOut(t, "Curator's writer", writing)
	check(t, h.Unlock())
	check(t, (<-writing).err)

	java.does(t, "downgrade") // before a writer queues: Curator 5.4 puts its reader at the back
	ourTurn := inBackground(t, m.Lock)
	awaitClaims(t, c, "shared/rw", 2)
	staysOut(t, "our writer", ourTurn)
	java.does(t, "release")
	check(t, (<-ourTurn).Unlock())

	java.does(t, "read /shared/rw")
	check(t, take(t, m.TryRLock).Unlock())
	java.does(t, "release")
}

func shareElection(t *testing.T, c *lock.Client, java peer) {
	e := c.Election("shared/leader")
	campaign := func(ctx context.Context) (*lock.Hold, error) {
		term, err := e.Campaign(ctx, "go")
		return term.Hold, err
	}
	excludeEachOther(t, c, "shared/leader", campaign, java, "lead")

	java.does(t, "lead /shared/leader")
	if leader, err := e.Leader(t.Context()); leader.ID != "java" {
		t.Errorf("we see leader %+v (%v), want java", leader, err)
	}
	java.does(t, "release")
	take(t, campaign)
	eventually(t, "Curator to see our leader", func() bool { return java.does(t, "leader /shared/leader") == "go" })
}

func breakForeign(t *testing.T, c *lock.Client, java peer) {
	java.does(t, "mutex /shared/stuck")
	token := awaitClaims(t, c, "shared/stuck", 1)[0].Token
	if err := c.Break(t.Context(), "shared/stuck", token); !errors.Is(err, lock.ErrForeign) {
		t.Fatalf("Break = %v, want ErrForeign", err)
	}
	awaitClaims(t, c, "shared/stuck", 1)
	check(t, c.ForceBreak(t.Context(), "shared/stuck", token))
	take(t, c.Mutex("shared/stuck").TryLock)
}

func raiseTogether(t *testing.T, name string, others []peer) {
	const times = 60
	counter := filepath.Join(t.TempDir(), "counter")
	check(t, os.WriteFile(counter, []byte("0"), 0o600))
	clients := []*lock.Client{sharedClient(t), sharedClient(t, lock.WithStrictOrder())}
	gate := take(t, clients[0].Mutex(name).Lock) // so that all start together

	var crowd errgroup.Group
	for _, p := range others {
		done := p(fmt.Sprintf("count /%s %s %d", name, counter, times))
		crowd.Go(func() error { return (<-done).err })
	}
	awaitClaims(t, clients[0], name, 1+len(others))
	for i := range 4 {
		crowd.Go(func() (err error) {
			for n := 0; n < times && err == nil; n++ {
				err = clients[i%2].Mutex(name).Do(t.Context(), func(context.Context) error { return raise(counter) })
			}
			return err
		})
	}
	check(t, errors.Join(gate.Unlock(), crowd.Wait()))
	if got, _ := os.ReadFile(counter); string(got) != strconv.Itoa(times*(4+len(others))) {
		t.Errorf("counter = %s, want %d", got, times*(4+len(others)))
	}
}
