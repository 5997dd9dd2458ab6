package fence_test

import (
	"database/sql"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// The examples need servers, so they run from here, where that can be skipped.
func TestExamplesTakeOneOffTheStock(t *testing.T) {
	redis, url := clustertest.Redis(t, cluster.RedisOptions{}), clustertest.Database(t, clustertest.SharedPostgres(t))
	t.Setenv("LOCK_URL", "memory://")
	t.Setenv("REDIS_ADDR", redis.Addr)
	t.Setenv("DATABASE_URL", url)

	_, err := redis.Do(t.Context(), "SET", "stock", "5")
	want(t, err, nil)
	ExampleRedis()
	if left, err := redis.Do(t.Context(), "GET", "stock"); left != "4" || err != nil {
		t.Errorf("stock in Redis = %s, %v; want 4", left, err)
	}

	db, err := sql.Open("pgx", url)
	want(t, err, nil)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `CREATE TABLE stock AS SELECT 5 AS remaining`)
	want(t, err, nil)
	ExampleSQL()
	var left int
	if err := db.QueryRowContext(t.Context(), `SELECT remaining FROM stock`).Scan(&left); left != 4 || err != nil {
		t.Errorf("stock in PostgreSQL = %d, %v; want 4", left, err)
	}
}
