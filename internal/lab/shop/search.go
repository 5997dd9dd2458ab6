package shop

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/network"
)

// Each train has a hash, with a field for each pair of its calls. The value is
// the seats left in each class, as in "120,30,8".
func seatsKey(sale string) string    { return keyPrefix + sale + ":seats" }
func seatsField(from, to int) string { return fmt.Sprint(from, "-", to) }

// wholeWayOrder takes a seat of the first class in the list from every pair of
// calls. It returns the order's number, or 0 when nothing is left.
const wholeWayOrder = `
local seats = redis.call("HGETALL", KEYS[1])
for i = 2, #seats, 2 do
	local left, others = string.match(seats[i], "^(%d+)(.*)")
	if left == "0" then return 0 end
	seats[i] = (left - 1) .. others
end
for i = 1, #seats, 2000 do redis.call("HSET", KEYS[1], unpack(seats, i, math.min(i + 1999, #seats))) end
return redis.call("INCR", KEYS[2])`

// StockTrains fills the trains of the [Search] shop.
func (i Inventory) StockTrains(ctx context.Context, trains network.Network) error {
	full := strings.Repeat(fmt.Sprint(",", network.Stock), len(network.Classes()))[1:]
	for _, train := range trains {
		var fields []string
		for to := range train.Calls {
			for from := range to {
				fields = append(fields, seatsField(from, to), full)
			}
		}
		if err := i.Redis.HSet(ctx, seatsKey(train.Sale), fields).Err(); err != nil {
			return err
		}
	}
	return nil
}

// A searcher is the usual design of a search: the timetable is in memory, and
// one pipeline reads the seats left on all the trains that were found. Whatever
// does not change is prepared beforehand, down to the JSON.
type searcher struct {
	replier
	redis      *redis.Client
	buy        *redis.Script
	journeys   map[network.Query][]preparedJourney
	classHeads []string // each class's JSON, up to its count
}

type preparedJourney struct {
	key, field string
	head       string // its JSON, up to the first class
}

func newSearcher(replica, addr string, trains network.Network) *searcher {
	s := &searcher{
		replier: newReplier(replica), buy: redis.NewScript(wholeWayOrder), journeys: map[network.Query][]preparedJourney{},
		redis: redis.NewClient(&redis.Options{Addr: addr, PoolSize: poolSize}),
	}
	for _, class := range network.Classes() {
		s.classHeads = append(s.classHeads, fmt.Sprintf(`{"name":%q,"available":`, class))
	}
	for query, journeys := range trains.Journeys() {
		for _, j := range journeys {
			fixed, _ := json.Marshal(map[string]string{ // strings cannot fail
				"sale": j.Sale, "train": j.Name, "from": query.From, "to": query.To, "status": "open",
				"departs_at": j.Calls[j.From].Departs.Format(time.RFC3339), "arrives_at": j.Calls[j.To].Arrives.Format(time.RFC3339),
			})
			head := strings.TrimSuffix(string(fixed), "}") + `,"classes":[`
			s.journeys[query] = append(s.journeys[query], preparedJourney{seatsKey(j.Sale), seatsField(j.From, j.To), head})
		}
	}
	return s
}

func (s *searcher) search(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	journeys := s.journeys[network.Query{From: query.Get("from"), To: query.Get("to"), Date: query.Get("date")}]
	pipeline, counts := s.redis.Pipeline(), make([]*redis.StringCmd, len(journeys))
	for i, j := range journeys {
		counts[i] = pipeline.HGet(r.Context(), j.key, j.field)
	}
	if _, err := pipeline.Exec(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	body := append(make([]byte, 0, 16+320*len(journeys)), `{"journeys":[`...)
	for i, j := range journeys {
		if i > 0 {
			body = append(body, ',')
		}
		body = s.appendJourney(body, j, counts[i].Val())
	}
	w.Header()["Content-Length"] = []string{strconv.Itoa(len(body) + len("]}"))}
	s.send(w, http.StatusOK, append(body, "]}"...))
}

func (s *searcher) appendJourney(body []byte, j preparedJourney, counts string) []byte {
	body = append(body, j.head...)
	for _, head := range s.classHeads {
		var count string
		count, counts, _ = strings.Cut(counts, ",")
		body = append(append(append(body, head...), count...), "},"...)
	}
	return append(body[:len(body)-1], "]}"...)
}

func (s *searcher) order(w http.ResponseWriter, r *http.Request) {
	sale := r.PathValue("sale")
	number, err := s.buy.Run(r.Context(), s.redis, []string{seatsKey(sale), counterKey(sale)}).Int64()
	s.replier.order(w, number, err)
}
