package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The tests of this file walk the OpenAPI document, so they cover a new route by themselves.

type schema struct {
	Ref        string `json:"$ref"`
	Type       any    // a name, or a list of names
	Enum       []string
	Properties map[string]schema
}

type operation struct {
	Parameters []struct {
		Name, In string
		Required bool
		Schema   schema
	}
	RequestBody struct {
		Content map[string]struct{ Schema schema }
	}

	pattern, target string // "METHOD /path", as documented and with real names
	members         map[string]schema
}

// valid returns the target with the parameters that it requires.
func (op operation) valid() string {
	target := op.target + "?"
	for _, p := range op.Parameters {
		if p.In == "query" && p.Required {
			target += p.Name + "=2027-01-15&"
		}
	}
	return target
}

type document struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]schema }
}

// operations returns every route, aimed at the sale "train" and a hold in it.
func (s *service) operations() (all []operation) {
	order := decode[sale.Order](s.TB, s.want(201, buy, `{"quantity":3}`))
	names := strings.NewReplacer("{sale}", "train", "{number}", order.Number, "{ticket}", order.Tickets[0].ID)
	spec := decode[document](s.TB, s.want(200, "GET /openapi.json", ""))
	for path, methods := range spec.Paths {
		for method, op := range methods {
			op.pattern = strings.ToUpper(method) + " " + path
			op.target = names.Replace(op.pattern)
			op.members = spec.Components.Schemas[strings.TrimPrefix(op.RequestBody.Content[jsonType].Schema.Ref, "#/components/schemas/")].Properties
			all = append(all, op)
		}
	}
	return all
}

func (s *service) wantRefused(field, target, body string, headers ...string) {
	s.Helper()
	if p := decode[Problem](s.TB, s.wantProblem(422, "invalid_request", target, body, headers...)); p.Field != field {
		s.Errorf("%s %s: %+v, want the field %s", target, body, p, field)
	}
}

// mayBeEmpty lists the fields whose absence asks for no more than their emptiness says.
var mayBeEmpty = regexp.MustCompile(`^(\?after|\?prefix|Last-Event-ID|buyer|class|letters|title|stops|quotas)$`)

func TestEveryRouteRefusesByNameWhatItDoesNotTake(t *testing.T) {
	s := start(t)
	operations := s.operations()
	state := func() string { return s.want(200, "GET /v1/sales/train/events", "").body }
	before := state()
	for _, op := range operations {
		s.wantRefused("surprise", op.target+"?surprise=1", "")
		s.wantRefused("surprise", op.valid(), `{"surprise":1}`)
		s.wantRefused("body", op.valid(), `[]`)
		s.wantProblem(400, "malformed_request", op.valid(), "surprise=1")
		for _, p := range op.Parameters {
			switch p.In {
			case "query":
				s.wantRefused(p.Name, op.target+"?"+p.Name+"=%zz", "")
				if !mayBeEmpty.MatchString("?" + p.Name) {
					s.wantRefused(p.Name, op.target+"?"+p.Name+"=", "")
				}
				if !isList(p.Schema) {
					value := append(p.Schema.Enum, "1")[0]
					s.wantRefused(p.Name, fmt.Sprintf("%s?%s=%s&%[2]s=%[3]s", op.target, p.Name, value), "")
				}
			case "header":
				s.wantRefused(p.Name, op.target, "", p.Name+": a", "+"+p.Name+": b")
				if !mayBeEmpty.MatchString(p.Name) {
					s.wantRefused(p.Name, op.target, "", p.Name+": ")
				}
			}
		}
		for name, member := range op.members {
			s.wantRefused(name, op.target, fmt.Sprintf(`{%q:null,%q:null}`, name, strings.ToUpper(name)))
			if empty := map[bool]string{true: "[]", false: `""`}[isList(member)]; !mayBeEmpty.MatchString(name) {
				s.wantRefused(name, op.target, fmt.Sprintf(`{%q:%s}`, name, empty))
			}
		}
	}
	if after := state(); len(operations) < 20 || after != before {
		t.Errorf("%d routes; the feed was\n%s\nand is\n%s", len(operations), before, after)
	}
}

func isList(s schema) bool { return strings.Contains(fmt.Sprint(s.Type), "array") }

func TestEveryRouteChecksItsKey(t *testing.T) {
	s := start(t)
	shopChanges := regexp.MustCompile(`^POST /v1/(orders/|tickets/|confirm$|sales/\{sale\}/orders$)`)
	for _, op := range s.operations() {
		if op.target == "GET /healthz" || op.target == "GET /readyz" {
			s.want(200, op.target, "", "Authorization: ")
			continue
		}
		for _, wrong := range []string{"", "Bearer", "Bearer " + adminKey + "x", "Basic " + adminKey} {
			s.wantProblem(401, "unauthorized", op.target, "", "Authorization: "+wrong)
		}
		reads := strings.HasPrefix(op.pattern, "GET") && !strings.HasSuffix(op.pattern, ".csv")
		for key, allowed := range map[string]bool{readKey: reads, shopKey: reads || shopChanges.MatchString(op.pattern), adminKey: true} {
			// The unknown parameter stops an allowed request just after its key is checked.
			s.want(map[bool]int{true: 422, false: 403}[allowed], op.target+"?surprise", "", "Authorization: Bearer "+key)
		}
	}
}

func TestEveryRouteAndCodeIsDocumented(t *testing.T) {
	s := start(t)
	manual, err := os.ReadFile("../../../docs/api.md")
	check(t, err)
	spec := s.want(200, "GET /openapi.json", "")
	names := decode[document](t, spec).Components.Schemas["Problem"].Properties["code"].Enum
	for _, op := range s.operations() {
		names = append(names, op.pattern)
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(spec.body, -1) {
		wantText(t, spec, `"`+ref[1]+`":{`)
	}
}

func TestEveryReadHasATimeLimit(t *testing.T) {
	s := start(t)
	operations := s.operations()
	s.store.stall(t)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	s.api.reads.latest.Store(&readDeadline{ctx: expired, created: time.Now().Add(time.Hour)})
	for _, op := range operations {
		// An order's sale is known without the store, once the catalogue has it.
		if strings.HasPrefix(op.pattern, "GET /v1/") && !strings.HasSuffix(op.pattern, "}/sale") {
			s.wantProblem(503, "read_timeout", op.valid(), "")
		}
	}
}

func TestAReadLimitIsNeverShort(t *testing.T) {
	reads := readLimit{limit: time.Minute}
	for _, age := range []time.Duration{0, 7 * time.Second} {
		if last := reads.latest.Load(); last != nil {
			last.created, last.ctx = last.created.Add(-age), context.Background()
		}
		began := time.Now()
		if deadline, ok := reads.context().Deadline(); !ok || deadline.Sub(began) < time.Minute || time.Until(deadline) > 66*time.Second {
			t.Errorf("after %v, the deadline is %v", age, deadline)
		}
	}
}

func TestABodyOfUnknownLengthIsReadAlike(t *testing.T) {
	s := start(t)
	for i, body := range []string{``, `{"buyer":"<li>","Quantity":1}`, ` {"letters":"f","buyer":null}`, `{"quantity":6}`, `{"seats":[{"car":"2"}]}`} {
		key := fmt.Sprint("Idempotency-Key: ", i)
		sized, chunked := s.send(buy, strings.NewReader(body), key), s.send(buy, io.MultiReader(strings.NewReader(body)), key)
		if sized.body != chunked.body || (sized.status == http.StatusCreated) != (i < 3) {
			t.Errorf("%s:\nsized   %v\nchunked %v", body, sized, chunked)
		}
	}
	s.wantRefused("seats[0].seat", buy, `{"seats":[{"car":"2"}]}`)
}
