package lock

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// A candidate's note must be its id and nothing else, since Curator, etcd and
// earlier releases read it so. Its host is in the note of a second claim, a read
// lock on a name of ours, which ends with the candidate and so leaves nothing behind.
const hostsPrefix = "ticketlock-hosts/"

func hostName(election string) string {
	sum := sha256.Sum256([]byte(election))
	return fmt.Sprintf("%s%x", hostsPrefix, sum[:16])
}

func isHostName(name string) bool { return strings.HasPrefix(name, hostsPrefix) }

// showHost holds the second claim for as long as the candidate's lasts. It first
// waits a moment, so that a brief candidacy costs no further write.
func (cl *claim) showHost() {
	l := cl.lease
	select {
	case <-cl.done:
		return
	case <-time.After(min(time.Second, l.renewEvery())):
	}
	r := l.client.request(hostName(cl.line.name), driver.Reader)
	r.note, r.private = owner{Candidate: cl.serial}.note(), true
	if h, err := r.enqueue(context.Background(), false).await(l.ctx); err == nil { // the election is as good without it
		<-cl.done
		release(h)
	}
}

// addHosts fills in the hosts of the candidates among a name's claims.
func (c *Client) addHosts(ctx context.Context, name string, claims []Claim) error {
	if !slices.ContainsFunc(claims, func(c Claim) bool { return c.Kind == string(driver.Candidate) && !c.Foreign }) {
		return nil
	}
	records, err := c.records(ctx, hostName(name))
	hosts := make(map[int64]owner, len(records))
	for _, r := range records {
		who := ownerOf(r)
		hosts[who.Candidate] = who
	}
	for i := range claims {
		if who, found := hosts[claims[i].Token>>turnBits]; found {
			claims[i].Host, claims[i].PID = who.Host, who.PID
		}
	}
	return err
}
