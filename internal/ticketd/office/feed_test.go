package office

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func (s *scene) readFeed(after string, limit int) (all []Event, next string) {
	for i := 0; ; i++ {
		events, next, err := s.offices[i%len(s.offices)].Events(s.Context(), show, after, limit)
		if check(s, err); len(events) > limit {
			s.Fatalf("%d events, over the limit of %d", len(events), limit)
		} else if len(events) == 0 {
			return all, next
		}
		all, after = append(all, events...), next
	}
}

func TestTheFeedResumesFromAnyCursorOnAnyReplica(t *testing.T) {
	s := newScene(t, 2, counted(20))
	s.race(20, oneTicket)
	all, end := s.readFeed("", 1000)
	if len(all) != 21 {
		t.Fatalf("%d events, want 21", len(all))
	}
	for i, event := range all[:20] {
		if rest, _ := s.readFeed(event.Cursor, 1+i%4); !reflect.DeepEqual(rest, all[i+1:]) {
			t.Fatalf("after event %d come %+v", i, rest)
		}
	}
	_, latest := s.readFeed(Latest, 10)
	s.must(s.offices[1], sale.Pause{})
	for _, cursor := range []string{end, latest, all[20].Cursor} {
		if events, _ := s.readFeed(cursor, 10); len(events) != 1 || events[0].Type != "sale.paused" {
			t.Fatalf("after the end come %+v", events)
		}
	}
}

func TestACursorOfAnotherHistoryIsRefused(t *testing.T) {
	_, foreign := newScene(t, 1, counted(1)).readFeed("", 10)
	s := newScene(t, 1, counted(1))
	for _, cursor := range []string{foreign, "7", "!", foreign + "AA"} {
		_, _, err := s.offices[0].Events(t.Context(), show, cursor, 10)
		wantCode(t, err, UnknownCursor)
	}
}

func TestACursorOfFormat1StillWorks(t *testing.T) {
	s := newScene(t, 1, counted(5))
	s.must(s.offices[0], &sale.Purchase{})
	// Position 0, no id, and one event to skip.
	if events, _ := s.readFeed("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAQ", 10); len(events) != 1 || events[0].Type != "order.held" {
		t.Fatalf("events = %+v", events)
	}
}

func TestAPageOfAllEventsIsEmptyOnlyAtTheEnd(t *testing.T) {
	s := newScene(t, 1, counted(5))
	start, err := s.offices[0].AllEvents(t.Context(), Latest, 1)
	check(t, err)
	sales := catalogue.Open(s.store)
	for read := range feedReads + 1 {
		var names []string
		for i := range feedBytesPerEvent / 4 {
			names = append(names, fmt.Sprint(read, "-", i))
		}
		_, err := sales.EnterAll(t.Context(), names)
		check(t, err)
	}
	s.must(s.offices[0], sale.Pause{})
	if page, err := s.offices[0].AllEvents(t.Context(), start.Next, 1); err != nil || len(page.Events) != 1 {
		t.Errorf("the page is %+v, %v", page, err)
	}
}
