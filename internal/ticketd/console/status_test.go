package console

import (
	"errors"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/witness"
	"github.com/ticketlock/ticketlock/lock"
)

// shiftedBy gives an office a clock that is some nanoseconds ahead.
func shiftedBy(ahead *atomic.Int64) office.Options {
	return office.Options{Patience: lock.MaxTTL, Now: func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }}
}

func TestStatusNamesWhatNeedsAnOperator(t *testing.T) {
	var ahead atomic.Int64
	s := newReplica(t, newStore(t), shiftedBy(&ahead), nil)
	s.define("train", train)
	s.expect(200, Root+"status", nil, "Nothing needs an operator")
	ahead.Store(int64(time.Hour))
	s.expect(503, trainPage, nil, `class="alarm">1<`)
	s.Office.UseLocks(nil)
	page := s.expect(200, Root+"status", nil, "A clock is wrong", "1h0m0s ahead", "nothing is sold", "The lock server is away")
	if strings.Contains(page, "selling goes on") {
		t.Error("selling is said both to stop and to go on")
	}
	ahead.Store(0)
	s.expect(200, Root+"status", nil, "The lock server is away", "selling goes on")

	lost := make([]witness.LostSale, itemsPerConcern+3)
	lost[0] = witness.LostSale{Name: "train", Had: 5, Has: 2}
	loss := concernsOf(office.Trouble{Loss: &witness.Loss{Sales: lost}})
	if len(loss) != 1 || !loss[0].Halts || !strings.Contains(loss[0].Items[0], "had 5 entries and has 2") || loss[0].Items[itemsPerConcern] != "and 3 more" {
		t.Errorf("a loss shows as %+v", loss)
	}
}

func TestSalesThatAreAheadAreFoundAfterARestartAndBroughtBack(t *testing.T) {
	var ahead atomic.Int64
	store, wrong := newStore(t), shiftedBy(&ahead)
	wrong.MaxSkew = 2 * time.Hour // as if the store's clock were wrong too
	before := newReplica(t, store, wrong, nil)
	before.define("train", train)
	ahead.Store(int64(time.Hour))
	before.defineLine()

	s := newReplica(t, store, office.Options{Patience: lock.MaxTTL}, nil)
	page := s.expect(200, Root+"status", nil, "left 2 sales in the future", "<li>n1</li><li>n2</li>")
	s.expect(303, found(`action="([^"]+)"><button id="reset-clocks"`, page), url.Values{})
	s.expect(200, Root+"status", nil, "Nothing needs an operator")
}

func TestTheCauseOfAFaultIsNotShown(t *testing.T) {
	if got := explain(errors.New("dial db.internal")); got.Status != 500 || strings.Contains(got.Text, "db.internal") {
		t.Errorf("a fault shows as %+v", got)
	}
}
