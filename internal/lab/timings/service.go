package timings

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"

	"github.com/ticketlock/ticketlock/internal/lab/report"
	"github.com/ticketlock/ticketlock/internal/lab/rig"
	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger/stores"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A service is one replica, and the sale on it that is being timed.
type service struct {
	*table
	*preparedSale
	replica      *rig.Replica
	browser      *http.Client
	ticketd, dir string
	store, spare string // URLs; backups are restored into the spare
}

func timeService(ctx context.Context, servers *cluster.Cluster, t *table, kind string, orders int) error {
	s, sales := &service{table: t}, preparedSales(orders)
	if err := s.start(ctx, servers, kind, sales); err != nil {
		return err
	}
	for _, s.preparedSale = range sales { // first, before anything else loads them
		s.column = s.label()
		s.call(ctx, "GET /v1/sales/{sale} (first use)", "", nil)
	}
	for _, s.preparedSale = range sales {
		s.column = s.label()
		r := rand.New(rand.NewPCG(3, 4))
		for i := range repeats {
			s.reads(ctx)
			s.changes(ctx, s.purchase(r, fmt.Sprint("latecomer-", i)), s.held[2*i], s.held[2*i+1])
		}
		s.call(ctx, "GET /v1/sales/{sale}/export.csv", "", nil)
		s.commands(ctx)
	}
	s.manySales(ctx, orders/1000)
	return t.err
}

func (s *service) start(ctx context.Context, servers *cluster.Cluster, kind string, sales []*preparedSale) (err error) {
	if s.ticketd, err = rig.FindTicketd(ctx, servers); err != nil {
		return err
	}
	if s.dir, err = servers.Dir("files"); err != nil {
		return err
	}
	for _, url := range []*string{&s.store, &s.spare} {
		if *url, err = rig.StartStore(ctx, servers, kind); err != nil {
			return err
		}
	}
	store, err := stores.Open(ctx, s.store, stores.Options{})
	if err != nil {
		return err
	}
	defer store.Close()
	for i, preparedSale := range sales {
		if err := preparedSale.build(ctx, store, i+1); err != nil {
			return fmt.Errorf("build %s: %w", preparedSale.name, err)
		}
	}
	if s.replica, err = rig.StartReplica(ctx, servers, rig.Ticketd(s.ticketd, "--store", s.store)); err != nil {
		return err
	}
	jar, _ := cookiejar.New(nil) // fails only on options
	s.browser = &http.Client{Jar: jar}
	return nil
}

// call times the route that row begins with, on the order if one is given.
func (s *service) call(ctx context.Context, row, order string, body []byte) (answer rig.Answer) {
	words := strings.Fields(strings.NewReplacer("{sale}", s.name, "{number}", order).Replace(row))
	s.time(row, func() (err error) {
		if answer, err = s.replica.Do(ctx, rig.Request{Method: words[0], Path: words[1], Body: string(body)}); err != nil {
			return err
		}
		return answer.Decode(nil)
	})
	return answer
}

// browse times a request as a browser makes it, to the end of the answer or to
// the first line that begins with until, if that is given.
func (s *service) browse(ctx context.Context, row, order, form, until string) {
	words := strings.Fields(strings.NewReplacer("{sale}", s.name, "{number}", order).Replace(row))
	s.time(row, func() error {
		request, err := http.NewRequestWithContext(ctx, words[0], s.replica.URL+words[1], strings.NewReader(form))
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+rig.AdminKey)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := s.browser.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the answer is %s", response.Status)
		}
		if until == "" {
			_, err = io.Copy(io.Discard, response.Body)
			return err
		}
		for lines, line := bufio.NewReader(response.Body), ""; err == nil && !strings.HasPrefix(line, until); {
			line, err = lines.ReadString('\n')
		}
		return err
	})
}

func (s *service) reads(ctx context.Context) {
	s.overviews(ctx)
	for _, row := range []string{
		"GET /v1/sales/{sale}",
		"GET /v1/sales/{sale}/availability",
		"GET /v1/sales/{sale}/seats",
		"GET /v1/sales/{sale}/orders",
		"GET /v1/sales/{sale}/orders?buyer=customer-99",
		"GET /v1/sales/{sale}/orders?state=expired",
		"GET /v1/sales/{sale}/events",
		"GET /v1/sales/{sale}/events?after=latest",
		"GET /v1/sales/{sale}/manifest",
		"GET /v1/orders/{number}",
		"GET /v1/orders/{number}/sale",
	} {
		s.call(ctx, row, s.held[0], nil)
	}
	s.browse(ctx, "GET /v1/sales/{sale}/events/stream (first event)", "", "", "data:")
	s.browse(ctx, "GET /console/sales/{sale}", "", "", "")
	s.browse(ctx, "GET /console/orders/{number}", s.held[0], "", "")
}

// overviews are the routes that concern no one sale.
func (s *service) overviews(ctx context.Context) {
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.json", "/v1/sales", "/v1/events"} {
		s.call(ctx, "GET "+path, "", nil)
	}
	s.browse(ctx, "POST /console/sign-in", "", "key="+rig.AdminKey, "")
	for _, page := range []string{"", "sales", "status"} {
		s.browse(ctx, "GET /console/"+page, "", "", "")
	}
}

// changes leaves no order open but those that wait, so that the sale can be archived.
func (s *service) changes(ctx context.Context, p *sale.Purchase, toKeep, toDrop string) {
	var placed rig.Order
	answer := s.call(ctx, "POST /v1/sales/{sale}/orders", "", encode(p))
	if s.err == nil {
		s.err = answer.Decode(&placed)
	}
	s.call(ctx, "POST /v1/orders/{number}/cancel (the newest)", placed.Number, nil)
	s.call(ctx, "POST /v1/orders/{number}/cancel", toDrop, nil)
	for _, action := range []string{"extend", "confirm", "refund"} {
		s.call(ctx, "POST /v1/orders/{number}/"+action, toKeep, nil)
	}
	seat := encode(sale.Selection{Class: "crew", Seats: []sale.Seat{{Car: "crew", Seat: "1A"}}})
	s.call(ctx, "POST /v1/sales/{sale}/block", "", seat)
	s.call(ctx, "POST /v1/sales/{sale}/unblock", "", seat)
	s.browse(ctx, "POST /console/sales/{sale} (pause)", "", "action=pause", "")
	s.call(ctx, "POST /v1/sales/{sale}/resume", "", nil)
	s.call(ctx, "POST /v1/sales/{sale}/pause", "", nil)
	s.call(ctx, "POST /v1/sales/{sale}/resume", "", nil)
	s.definition.Title = p.Buyer
	s.call(ctx, "PUT /v1/sales/{sale}", "", encode(s.definition))
}

func (s *service) commands(ctx context.Context) {
	file, url := filepath.Join(s.dir, s.name), s.replica.URL
	s.definition.ClosesAt = "2020-01-01T00:00:00Z"
	if s.err == nil {
		s.err = os.WriteFile(file+".json", encode(s.definition), 0o600)
	}
	run := func(row string, args ...string) { s.command(ctx, s.ticketd, row, args...) }
	run("ticketd sale apply --check", file+".json")
	run("ticketd sale apply", file+".json", "--url", url)
	run("ticketd sale ls", "--url", url)
	run("ticketd sale show", s.name, "--url", url)
	run("ticketd export", s.name, "--url", url)
	run("ticketd audit", s.name, "--store", s.store)
	run("ticketd backup", file+".backup", s.name, "--store", s.store)
	run("ticketd restore --check", file+".backup")
	run("ticketd restore", file+".backup", "--store", s.spare)
	if !s.waits {
		run("ticketd sale archive", s.name, file+".archive", "--store", s.store)
	}
}

// manySales adds n trains, and times what concerns all sales.
func (s *service) manySales(ctx context.Context, n int) {
	s.column = report.Number(n) + " more sales"
	train := encode(define(16, seated(15, 80, "ABC|DF")))
	for i := range n {
		s.preparedSale = &preparedSale{name: fmt.Sprint("g", i)}
		s.call(ctx, "PUT /v1/sales/{sale}", "", train)
	}
	for range repeats {
		s.overviews(ctx)
	}
	file := filepath.Join(s.dir, "all.backup")
	run := func(row string, args ...string) { s.command(ctx, s.ticketd, row, args...) }
	run("ticketd sale ls", "--url", s.replica.URL)
	run("ticketd audit", "--store", s.store)
	run("ticketd backup", file, "--store", s.store)
	run("ticketd restore --check", file)
	s.time("ticketd serve (until ready)", func() error { return s.replica.Restart(ctx) })
}

func encode[Body sale.Definition | sale.Selection | *sale.Purchase](body Body) []byte {
	encoded, _ := json.Marshal(body) // these types always encode
	return encoded
}
