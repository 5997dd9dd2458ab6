package zookeeper

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	curatorID = "0f8fad5b-d9cb-469f-a165-70867728950e"
	ownID     = "0f8fad5b-d9cb-869f-a165-70867728950e"
	hexID     = "0f8fad5bd9cb469fa16570867728950e"
)

func TestQueueReadsEveryDialect(t *testing.T) {
	part := driver.Shape{Kind: driver.Slots, Weight: 2, Capacity: 5}
	claims := []struct {
		child string
		shape driver.Shape
		id    string
	}{
		{"_c_" + curatorID + "-lock--2147483648", driver.Mutex.Shape(), ""},
		{"_c_" + curatorID + "-lock-0000000001", driver.Mutex.Shape(), ""},
		{"_c_" + curatorID + "-__READ__0000000002", driver.Reader.Shape(), ""},
		{"_c_" + curatorID + "-__WRIT__0000000003", driver.Writer.Shape(), ""},
		{"_c_" + curatorID + "-latch-0000000004", driver.Candidate.Shape(), ""},
		{"_c_" + hexID + "-lock-0000000005", driver.Mutex.Shape(), ""},
		{hexID + "__lock__0000000006", driver.Mutex.Shape(), ""},
		{hexID + "__rlock__0000000007", driver.Reader.Shape(), ""},
		{nodePrefix(ownID, part) + "0000000008", part, ownID},
		{loweredNode(ownID, 77, 9), driver.Reader.Shape(), ownID},
		{"_c_" + ownID + "-from-the-future-lock-0000000010", driver.Mutex.Shape(), ownID},
	}
	children := []string{"0", "0000000001", "lock-1", "settings"}
	for _, c := range slices.Backward(claims) {
		children = append(children, c.child)
	}
	queue := parseQueue(children)
	if len(queue) != len(claims) {
		t.Fatalf("found %d claims, want %d", len(queue), len(claims))
	}
	for i, want := range claims {
		if got := queue[i]; got.Key != want.child || got.Shape != want.shape || got.id != want.id {
			t.Errorf("claim %d = %+v, want %+v", i, got, want)
		}
	}
}

func FuzzNamesAndNodes(f *testing.F) {
	for _, seed := range []string{"a/b", "订单/𠮷", "zookeeper/x", "_ticketlock-values", "a/x-lock-0000000001", "_c_" + ownID + "-was-9-__READ__0000000001"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if n, ok := parseNode(text); ok && (n.Key != text || n.Weight < 0 || n.Capacity < 0) {
			t.Errorf("parseNode(%q) = %+v", text, n)
		}
		if lock.CheckName(text) != nil {
			return
		}
		dir := new(Backend).dir(text)
		if unescape(dir) != "/"+text || strings.ContainsFunc(dir, illegal) || len(parseQueue(strings.Split(dir, "/"))) > 0 {
			t.Errorf("the name %q has the path %q", text, dir)
		}
	})
}

func TestProbeVouchesOnlyForAnEarlierOne(t *testing.T) {
	const ttl = time.Minute
	opened := time.Now().Add(-ttl / 2)
	p := probes{proven: opened, sent: opened, answered: opened}
	first := time.Now()
	for _, probe := range []struct{ sent, proven time.Time }{
		{first, opened},
		{first.Add(ttl / 4), opened}, // too soon after the first
		{first.Add(ttl / 2), first},
	} {
		if got := p.committed(probe.sent, ttl); !got.Equal(probe.proven) {
			t.Errorf("a probe at %v proves %v, want %v", probe.sent.Sub(opened), got.Sub(opened), probe.proven.Sub(opened))
		}
	}
}

func TestEnsembleFindings(t *testing.T) {
	for _, c := range []struct{ voters, listed, want int }{{0, 1, 1}, {2, 2, 1}, {3, 1, 1}, {3, 3, 0}} {
		if got := ensembleFindings(c.voters, c.listed); len(got) != c.want {
			t.Errorf("%d voters, %d listed: %v", c.voters, c.listed, got)
		}
	}
}
