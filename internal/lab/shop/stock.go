package shop

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// keyPrefix sets the shops' keys apart from ticketd's on the same server.
const keyPrefix = "shop:"

func stockKey(sale string) string   { return keyPrefix + sale + ":stock" }
func counterKey(sale string) string { return keyPrefix + sale + ":counter" }

// An Inventory is the lab's own view of the Redis in which the shops keep stock.
type Inventory struct{ Redis *redis.Client }

// CreateSale stocks a sale for every shop of this package.
func (i Inventory) CreateSale(ctx context.Context, sale string, stock int) error {
	return i.Redis.MSet(ctx, stockKey(sale), stock, counterKey(sale), 0).Err()
}

// Left returns what is left of a sale's stock.
func (i Inventory) Left(ctx context.Context, sale string) (int, error) {
	return i.Redis.Get(ctx, stockKey(sale)).Int()
}

// Audit checks that a sale that began with stock has one order for each ticket
// gone, and returns their number.
func (i Inventory) Audit(ctx context.Context, sale string, stock int) (sold int, err error) {
	left, orders, err := readStock(ctx, i.Redis, sale)
	if err == nil && left+orders != int64(stock) {
		err = fmt.Errorf("sale %s has %d orders and %d tickets left of %d", sale, orders, left, stock)
	}
	return int(orders), err
}

// MidSale returns the address of a naive replica that has read the stock and
// not yet written it back, or "". Redis knows, from each connection's last
// command.
func (i Inventory) MidSale(ctx context.Context) (string, error) {
	clients, err := i.Redis.ClientList(ctx).Result()
	for client := range strings.Lines(clients) {
		if _, named, ok := strings.Cut(client, " name="+keyPrefix); ok && strings.Contains(client, " cmd=mget ") {
			return strings.Fields(named)[0], nil
		}
	}
	return "", err
}

func readStock(ctx context.Context, client *redis.Client, sale string) (left, counter int64, err error) {
	values, err := client.MGet(ctx, stockKey(sale), counterKey(sale)).Result()
	if err != nil {
		return 0, 0, err
	}
	if _, err := fmt.Sscan(fmt.Sprintln(values...), &left, &counter); err != nil {
		return 0, 0, fmt.Errorf("sale %s has no stock: %w", sale, err)
	}
	return left, counter, nil
}
