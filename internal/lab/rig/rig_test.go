package rig_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestRushCountsWhatBuyersWereTold(t *testing.T) {
	var requests atomic.Int64
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch n := requests.Add(1); {
		case n <= 100:
			w.Header().Set(rig.ReplicaHeader, fmt.Sprint(n%2))
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, `{"number":"%d","tickets":[{"id":"%d"}]}`, n%90, n%70)
		case n <= 150:
			http.Error(w, `{"code":"sold_out"}`, http.StatusConflict)
		case n <= 155:
			http.Error(w, `{"code":"sale_paused"}`, http.StatusConflict)
		default:
			http.Error(w, "<html>", http.StatusBadGateway)
		}
	})
	o, err := rig.Rush{URL: url, Sale: "s", Requests: 160, Buyers: 8}.Run(t.Context())
	clustertest.Check(t, err)
	if o.Answers != 160 || o.Tickets != 100 || o.SoldTwice != 30 || o.RepeatedNumbers != 10 || o.SoldOut != 50 ||
		!maps.Equal(o.Failed, map[int]int{409: 5, 502: 5}) || !maps.Equal(o.ByReplica, map[string]int{"0": 50, "1": 50}) {
		t.Fatalf("outcome = %+v", o)
	}
}

func TestRushEndsAtItsLimitWhenNobodyAnswers(t *testing.T) {
	t.Parallel()
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	o, err := rig.Rush{URL: url, Sale: "s", Requests: 4, Buyers: 2, Limit: time.Second}.Run(t.Context())
	clustertest.Check(t, err)
	if o.Answers != 0 {
		t.Fatalf("outcome = %+v", o)
	}
}

func TestFloodNeverRepeatsABuyerOrAKey(t *testing.T) {
	t.Parallel()
	var seen sync.Map
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, value := range []string{string(body), r.Header.Get("Idempotency-Key")} {
			if _, repeated := seen.LoadOrStore(value, true); repeated {
				w.WriteHeader(http.StatusConflict)
			}
		}
	})
	flow, err := rig.Flood{Method: http.MethodPost, URL: url, Paths: []string{"/a", "/b%20c"}, Connections: 2, Duration: 2 * time.Second}.Run(t.Context())
	clustertest.Check(t, err)
	if flow.Answers < 2 || flow.Refused != 0 || flow.Elapsed < time.Second || flow.P50 <= 0 || flow.Worst < flow.P99 {
		t.Fatalf("flow = %+v", flow)
	}
}
