package shop

import (
	"net/http"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// luaOrder does in one atomic step what a real shop needs of a purchase: the
// stock, the order, its idempotency key, the buyer's count and an event. It
// returns the order's sequence number, or 0 when nothing is left.
const luaOrder = `
local stock, counter, keys, orders, buyers, events = unpack(KEYS)
local key = ARGV[1]
local known = key ~= "" and redis.call("HGET", keys, key)
if known then return tonumber(known) end
if redis.call("DECR", stock) < 0 then redis.call("INCR", stock) return 0 end
local order = redis.call("INCR", counter)
redis.call("HSET", orders, order, key)
redis.call("HINCRBY", buyers, key, 1)
if key ~= "" then redis.call("HSET", keys, key, order) end
redis.call("RPUSH", events, order)
return order`

// poolSize is the connections to Redis of a shop that is tuned for speed.
const poolSize = 64

// newLua returns the leanest shop that still keeps a shop's records. It parses
// no body: the idempotency key stands for the buyer too.
func newLua(replica, addr string) http.HandlerFunc {
	script, client := redis.NewScript(luaOrder), redis.NewClient(&redis.Options{Addr: addr, PoolSize: poolSize})
	reply := newReplier(replica)
	return func(w http.ResponseWriter, r *http.Request) {
		sale := r.PathValue("sale")
		prefix := keyPrefix + sale
		keys := []string{stockKey(sale), counterKey(sale), prefix + ":keys", prefix + ":orders", prefix + ":buyers", prefix + ":events"}
		order, err := script.Run(r.Context(), client, keys, r.Header.Get("Idempotency-Key")).Int64()
		reply.order(w, order, err)
	}
}

// A replier answers with headers that it prepared once.
type replier struct{ replica, contentType []string }

func newReplier(replica string) replier {
	return replier{[]string{replica}, []string{"application/json"}}
}

func (r replier) send(w http.ResponseWriter, status int, body []byte) {
	w.Header()[rig.ReplicaHeader], w.Header()["Content-Type"] = r.replica, r.contentType
	w.WriteHeader(status)
	_, _ = w.Write(body) // the buyer has gone
}

// order answers with the result of a script that returns 0 when nothing is left.
func (r replier) order(w http.ResponseWriter, number int64, err error) {
	switch {
	case err != nil:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case number == 0:
		r.send(w, http.StatusConflict, []byte(`{"code":"sold_out"}`))
	default:
		r.send(w, http.StatusCreated, append(strconv.AppendInt([]byte(`{"order":`), number, 10), '}'))
	}
}
