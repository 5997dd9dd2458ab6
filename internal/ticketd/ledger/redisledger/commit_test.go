package redisledger

import (
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/convoy"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/ledgertest"
)

func TestCommitsThatShareAScriptStandAlone(t *testing.T) {
	server := clustertest.Redis(t, cluster.RedisOptions{})
	s := open(t, server.URL(), false)
	create := func(name string, payloads ...string) ledger.Write {
		return ledgertest.To(name, ledger.Mark{}, payloads...)
	}
	clustertest.Check(t, s.Commit(t.Context(), create("earlier", "x")))
	do(t, server, "SET", s.ledgerKey("broken"), "not a hash")
	commits := []struct {
		writes []ledger.Write
		want   bool
	}{
		{[]ledger.Write{create("a", "1", "2")}, true},
		{[]ledger.Write{create("b", "x"), create("a", "too late")}, false},
		{[]ledger.Write{create("c", "x"), create("broken", "x")}, false},
		{[]ledger.Write{create("d", "1"), create("e", "1", "2")}, true},
	}
	var group []*convoy.Call[commit, bool]
	for _, c := range commits {
		group = append(group, &convoy.Call[commit, bool]{Request: s.newCommit(c.writes)})
	}
	s.commitGroup(t.Context(), 0, group)
	for i, call := range group {
		if call.Answer != commits[i].want || call.Err != nil {
			t.Errorf("commit %d = %v, %v; want %v", i, call.Answer, call.Err, commits[i].want)
		}
	}
	ledgertest.WantLogged(t, s, "earlier", "a", "d", "e")
	if n := s.client.Exists(t.Context(), s.ledgerKey("b"), s.ledgerKey("c")).Val(); n > 0 {
		t.Errorf("%d ledgers of refused commits were written", n)
	}
}
