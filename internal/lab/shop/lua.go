package shop

import (
	"encoding/json"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
)

// luaOrder does in one atomic step what a real shop needs of a purchase: the
// stock, the order, its idempotency key, the buyer's count and an event. It
// returns the order's sequence number, or 0 when nothing is left.
const luaOrder = `
local stock, counter, keys, orders, buyers, events = unpack(KEYS)
local key, buyer, quantity = ARGV[1], ARGV[2], tonumber(ARGV[3])
local known = key ~= "" and redis.call("HGET", keys, key)
if known then return tonumber(known) end
if tonumber(redis.call("GET", stock)) < quantity then return 0 end
redis.call("DECRBY", stock, quantity)
local order = redis.call("INCR", counter)
redis.call("HSET", orders, order, buyer .. " " .. quantity)
redis.call("HINCRBY", buyers, buyer, quantity)
if key ~= "" then redis.call("HSET", keys, key, order) end
redis.call("RPUSH", events, order)
return order`

func newLua(addr string) sell {
	script := redis.NewScript(luaOrder)
	// A connection for each buyer lets Redis sync the most orders at once.
	client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: 256})
	return func(r *http.Request, sale string) (rig.Order, error) {
		var request struct {
			Buyer    string `json:"buyer"`
			Quantity int    `json:"quantity"`
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return rig.Order{}, err
		}
		prefix := keyPrefix + sale
		keys := []string{stockKey(sale), counterKey(sale), prefix + ":keys", prefix + ":orders", prefix + ":buyers", prefix + ":events"}
		n, err := script.Run(r.Context(), client, keys, r.Header.Get("Idempotency-Key"), request.Buyer, request.Quantity).Int64()
		if err == nil && n == 0 {
			err = errSoldOut
		}
		return newOrder(n, n), err
	}
}
