package e2e

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/sqlledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// sendWith returns the status of a request that has a key and no body.
func sendWith(ctx context.Context, key, method, url, idempotencyKey string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Idempotency-Key", idempotencyKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body) // so that the connection is used again
	return response.StatusCode, err
}

// statusWith returns the status of a GET with a key.
func statusWith(t *testing.T, key, url string) int {
	t.Helper()
	status, err := sendWith(t.Context(), key, http.MethodGet, url, "")
	clustertest.Check(t, err)
	return status
}

// awaitStatus repeats a request until it gets the given status.
func awaitStatus(t *testing.T, client *rig.Client, status int, method, path string) (answer rig.Answer) {
	t.Helper()
	await(t, func(ctx context.Context) (err error) {
		if answer, err = client.Do(ctx, rig.Request{Method: method, Path: path}); err == nil && answer.Status != status {
			err = fmt.Errorf("%s %s: %v, want %d", method, path, answer, status)
		}
		return err
	})
	return answer
}

func awaitMetrics(t *testing.T, client *rig.Client, lines ...string) {
	t.Helper()
	await(t, func(context.Context) error {
		text := string(ask(t, client, 200, "GET", "/metrics", "").Body)
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				return fmt.Errorf("no line %q in\n%s", line, text)
			}
		}
		return nil
	})
}

// metric returns the value of one series, which is 0 if it has not appeared.
func metric(t *testing.T, client *rig.Client, series string) (value float64) {
	t.Helper()
	if _, rest, found := strings.Cut(string(ask(t, client, 200, "GET", "/metrics", "").Body), "\n"+series+" "); found {
		_, err := fmt.Sscan(rest, &value)
		clustertest.Check(t, err)
	}
	return value
}

func TestMetricsCountOrdersAndBatches(t *testing.T) {
	t.Parallel()
	replica := startReplica(t, rig.Ticketd(ticketd(t), "--lock", zooKeeperRoot(t)))
	clustertest.Check(t, replica.CreateSale(t.Context(), "gig", 3))
	for _, key := range []string{"a", "b", "a"} {
		buyOne(t, replica.Client, "gig", key)
	}
	ask(t, replica.Client, 409, "POST", rig.OrdersPath("gig"), `{"quantity":2}`)
	ask(t, replica.Client, 200, "POST", "/v1/orders/"+holdTicket(t, replica.Client, "gig").Number+"/confirm", "")

	// The batches are the definition, three buyers and the confirmation.
	awaitMetrics(t, replica.Client,
		`ticketd_orders_total{outcome="held"} 3`, `ticketd_orders_total{outcome="repeated"} 1`, `ticketd_orders_total{outcome="sold_out"} 1`,
		`ticketd_order_changes_total{action="confirm",outcome="done"} 1`,
		"ticketd_batch_size_count 5", "ticketd_batch_size_sum 5", `ticketd_append_seconds_count{result="committed"} 5`,
		`ticketd_trouble{kind="lock_server_away"} 0`, "ticketd_queue_depth 0", "ticketd_sales_loaded 1")
	if shop, nobody := statusWith(t, rig.ShopKey, replica.URL+"/metrics"), statusWith(t, "", replica.URL+"/metrics"); shop != 200 || nobody != 401 {
		t.Errorf("the shop got %d and a stranger %d", shop, nobody)
	}
}

func TestReadinessFollowsAFullStoreButNotTheLock(t *testing.T) {
	t.Parallel()
	redis := clustertest.Redis(t, cluster.RedisOptions{Password: "the-store-password"})
	link := clustertest.Link(t, clustertest.SharedZooKeeper(t).Addr())
	replica := startReplica(t, rig.Ticketd(ticketd(t), "--store", redis.URL(), "--lock", "zk://"+link.Addr+"/readiness?"+shortLease, "--log-format", "json"))
	awaitUnready := func(code string) {
		t.Helper()
		await(t, func(ctx context.Context) error {
			if err := replica.Ready(ctx); err == nil || !strings.Contains(err.Error(), code) {
				return fmt.Errorf("readiness is %q, want %s", fmt.Sprint(err), code)
			}
			return nil
		})
		ask(t, replica.Client, 200, "GET", "/healthz", "")
	}
	await(t, func(ctx context.Context) error { return replica.CreateSale(ctx, "gig", 10) })

	link.Refuse()
	awaitMetrics(t, replica.Client, `ticketd_trouble{kind="lock_server_away"} 1`)
	clustertest.Check(t, replica.Ready(t.Context()))
	clustertest.Check(t, link.Heal())
	awaitMetrics(t, replica.Client, `ticketd_trouble{kind="lock_server_away"} 0`)

	// A full Redis answers reads. Readiness must return although no buyer is sent meanwhile.
	_, err := redis.Do(t.Context(), "CONFIG", "SET", "maxmemory", "1")
	clustertest.Check(t, err)
	ask(t, replica.Client, 503, "POST", rig.OrdersPath("gig"), "")
	awaitUnready("store_unavailable")
	_, err = redis.Do(t.Context(), "CONFIG", "SET", "maxmemory", "0")
	clustertest.Check(t, err)
	await(t, replica.Ready)
	awaitStatus(t, replica.Client, 201, "POST", rig.OrdersPath("gig"))

	redis.Kill()
	awaitUnready("store_unavailable")

	replica.Kill()
	log := replica.Output()
	for line := range strings.Lines(log) {
		var record struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Level == "" || record.Msg == "" {
			t.Errorf("not a JSON record: %s", line)
		}
	}
	if !strings.Contains(log, `"msg":"selling failed"`) || !strings.Contains(log, "OOM") || strings.Contains(log, redis.Password) || strings.Contains(log, rig.AdminKey) {
		t.Errorf("the log must give the failure's cause, and no secret:\n%s", log)
	}
}

func TestKeyFilesRotateWithoutARestart(t *testing.T) {
	t.Parallel()
	data, program := t.TempDir(), ticketd(t)
	write := func(keys string) {
		clustertest.Check(t, os.WriteFile(filepath.Join(data, "shop.key"), []byte(keys), 0o600))
	}
	write("old-key\n")
	replica := startReplica(t, func(addr string) cluster.Command {
		return cluster.Command{Path: program, Args: []string{"serve", "--listen", addr, "--data", data}, Env: []string{"TICKETD_ADMIN_KEY=first, second"}}
	})
	opens := func(key string) bool { return statusWith(t, key, replica.URL+"/v1/sales") == http.StatusOK }
	awaitKey := func(key string, want bool, meanwhile string) {
		t.Helper()
		await(t, func(context.Context) error {
			if !opens(meanwhile) {
				t.Fatalf("%s was refused during the rotation", meanwhile)
			}
			if opens(key) != want {
				return fmt.Errorf("whether %s is accepted is not yet %v", key, want)
			}
			return nil
		})
	}

	awaitKey("new-key", false, "old-key")
	write("\ufeffnew-key\r\nold-key\r\n") // as Notepad may save it
	awaitKey("new-key", true, "old-key")
	write("new-key\n")
	awaitKey("old-key", false, "new-key")

	write("")
	clustertest.Check(t, replica.AwaitOutput(t.Context(), "the keys stay as they were"))
	if !opens("new-key") || !opens("first") || !opens("second") || opens("") {
		t.Error("an empty file changed the keys")
	}
}

func TestNewerOrDamagedLedgerStopsOnlyItsSale(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	replica := startReplica(t, rig.Ticketd(ticketd(t), "--data", data))
	for _, sale := range []string{"newer", "damaged", "sound"} {
		clustertest.Check(t, replica.CreateSale(t.Context(), sale, 10))
		holdTicket(t, replica.Client, sale)
		holdTicket(t, replica.Client, sale)
	}
	file := filepath.Join(data, "ledger.db")
	store, err := sqlledger.OpenSQLite(t.Context(), file)
	clustertest.Check(t, err)
	defer store.Close()
	head, err := store.Head(t.Context(), "sale/00000001/newer")
	clustertest.Check(t, err)
	err = store.Commit(t.Context(), ledger.Write{
		Ledger: "sale/00000001/newer", After: head, Entries: []ledger.Entry{{ID: ledger.NewID(), Payload: []byte{sale.FormatVersion + 1, 0, 0}}},
	})
	clustertest.Check(t, err)
	refuses := func(sale string, words ...string) {
		t.Helper()
		answer := ask(t, replica.Client, 503, "POST", rig.OrdersPath(sale), "")
		for _, word := range append(words, `"ledger_unreadable"`, "/"+sale) {
			if !strings.Contains(string(answer.Body), word) {
				t.Errorf("%v does not say %s", answer, word)
			}
		}
		holdTicket(t, replica.Client, "sound")
		clustertest.Check(t, replica.Ready(t.Context()))
	}
	refuses("newer", "entry 4", "newer format") // while the sale is in memory

	replica.Kill()
	db, err := sql.Open("sqlite", file)
	clustertest.Check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `UPDATE ticketd_entries SET payload = x'0100' WHERE ledger LIKE '%/damaged' AND position = 2`)
	clustertest.Check(t, err)
	clustertest.Check(t, replica.Restart(t.Context()))
	ask(t, replica.Client, 200, "GET", "/healthz", "")
	refuses("newer", "entry 4", "newer format")
	refuses("damaged", "position 2")
}
