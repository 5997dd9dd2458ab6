package backup

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/follow"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
)

func TestALossAndItsAcceptanceSurviveAMove(t *testing.T) {
	report := func(store ledger.Store) {
		missing := fmt.Appendf(nil, `{"missing":{"sale/00000001/a":"99:%x"}}`, ledger.NewID())
		clustertest.Check(t, follow.Commit(t.Context(), store, time.Minute,
			ledger.Write{Ledger: "losses", Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: missing}}}))
	}
	source := openShop(t, newSQLite(t), nil)
	source.sell("a")
	report(source.store)
	reported := save(t, source.store)
	clustertest.Check(t, witness.Accept(t.Context(), source.store))
	accepted := save(t, source.store)

	for _, tc := range []struct {
		name          string
		file          []byte
		ownLoss, lost bool
	}{{"reported", reported, false, true}, {"accepted", accepted, false, false}, {"accepted elsewhere", accepted, true, true}} {
		target := newSQLite(t)
		if tc.ownLoss {
			report(target)
		}
		clustertest.Check(t, restore(t, target, tc.file))
		err := witness.Check(t.Context(), target, "")
		if _, lost := errors.AsType[*witness.Loss](err); lost != tc.lost || !lost && err != nil {
			t.Errorf("%s: the check gives %v", tc.name, err)
		}
	}
}
