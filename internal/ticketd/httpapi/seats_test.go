package httpapi

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestALongSeatMapIsWhole(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/cup", `{"classes":[{"name":"a\"]}","cars":[{"name":"1","seats":3000,"row":"10|10"},{"name":"2","seats":1}]},
		{"name":"standing","stock":5},{"name":"b","cars":[{"name":"3","seats":2000,"row":"AB|CD"}]}]}`)
	s.want(201, "POST /v1/sales/cup/orders", `{"class":"b","seats":[{"car":"3","seat":"500D"}]}`)
	cars := decode[SeatMap](t, s.want(200, "GET /v1/sales/cup/seats", "")).Cars
	if len(cars) != 3 || cars[0].Class != `a"]}` || len(cars[0].Seats) != 3000 || cars[2].Row != "AB|CD" || cars[2].Seats[1999] != (SeatState{"500D", "h"}) {
		t.Fatalf("%.1000s", fmt.Sprint(cars))
	}
	wantText(t, s.want(200, "GET /v1/sales/cup/seats?car=2", ""), `"car":"2","seats":[{"seat":"1","legs":"."}]}]}`)
	wantText(t, s.want(200, "GET /v1/sales/cup/seats?class=standing", ""), `{"cars":[]}`)
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestSlowReadersOfTheLargestSeatMapStayWithinTheBudget(t *testing.T) {
	s := start(t)
	var stops []string
	for i := range 128 {
		stops = append(stops, fmt.Sprintf(`{"name":"s%d"}`, i))
	}
	s.want(201, "PUT /v1/sales/big", `{"stops":[`+strings.Join(stops, ",")+`],"classes":[{"name":"a","cars":[{"name":"1","seats":500000}]}]}`)
	before := liveHeap()
	for range 12 {
		response, err := s.open("GET /v1/sales/big/seats", nil)
		check(t, err)
		defer response.Body.Close()
	}
	// Twelve copies are 190 MB. A handler that was cut off needs a moment to notice,
	// and far less than the time after which the others would give up.
	grown := liveHeap() - before
	for giveUp := time.Now().Add(5 * time.Second); grown > answerBudget+32<<20 && time.Now().Before(giveUp); {
		grown = liveHeap() - before
	}
	if t.Logf("the heap grew by %d MB", grown>>20); grown > answerBudget+32<<20 {
		t.Error("that is over the budget")
	}
	s.want(200, "GET /v1/sales/train/seats", "")
}
