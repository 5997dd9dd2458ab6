package sale

import (
	"strings"
	"testing"
	"time"
)

// dated returns a train that calls at stops such as "A 09:30", on the day of the opening.
func dated(seats int, stops ...string) Definition {
	d := train(0, "ABC|DF", seats)
	d.Date, d.TimeZone = "2027-01-02", "UTC"
	for _, stop := range stops {
		name, at, _ := strings.Cut(stop, " ")
		d.Stops = append(d.Stops, Stop{Name: name, Depart: at})
	}
	return d
}

func (c *counter) wantStatus(from, to string, want Status) Offer {
	c.Helper()
	offer, err := c.Offer(from, to, c.now)
	if err != nil || offer.Status != want {
		c.Fatalf("%s-%s at %v: %+v, %v; want %s", from, to, c.now, offer, err, want)
	}
	return offer
}

func TestATrainThatHasLeftSellsNothingFromThere(t *testing.T) {
	d := dated(2, "A 09:10", "B 10:00", "C 11:00")
	d.Cutoff = "5m"
	c := open(t, d)
	sold, held := c.sell(&Purchase{}), c.must(&Purchase{})
	fromA, fromB := c.must(&Purchase{WaitUntil: c.inAnHour()}), c.must(&Purchase{From: "B", WaitUntil: c.inAnHour()})
	c.refuses(NoExtension, Extend{numberOf(held)})

	c.pass(5 * time.Minute)
	c.refuses(Closed, &Purchase{To: "B"})
	c.wantStatus("A", "C", StatusClosed)
	c.wantStatus("B", "C", StatusOpen)
	c.wantState(fromA, Expired)
	if _, err := c.jointly(&Exchange{Order: numberOf(sold), Sale: c.number, Terms: Purchase{To: "B"}}); codeOf(err) != Closed {
		t.Fatalf("an exchange after the cutoff gave %v", err)
	}

	c.pass(5 * time.Minute)
	c.refuses(HoldExpired, Confirm{numberOf(held)})
	c.wantState(fromB, Held)
	if c.pass(45 * time.Minute); c.Summary(c.now).Status != StatusClosed {
		t.Fatalf("after the last cutoff the sale is %s", c.Summary(c.now).Status)
	}
}

func TestASaleOpensRelativeToItsDate(t *testing.T) {
	d := dated(5, "A 07:00", "B 08:00")
	d.Date, d.TimeZone, d.Opens = "2027/1/16", "Asia/Shanghai", &Opening{14, "17:01"}
	c := open(t, d)
	c.refuses(NotOpen, &Purchase{})
	c.pass(time.Minute)
	if o := c.must(&Purchase{}); o.DepartsAt.Format(time.RFC3339) != "2027-01-16T07:00:00+08:00" {
		t.Fatalf("the order leaves at %v", o.DepartsAt)
	}
}

func TestTimesAreThoseOfLocalClocks(t *testing.T) {
	for _, test := range []struct{ date, times, want string }{
		{"2027-01-15", "23:50 24:10 25:30:15", "15T23:50:00-08:00 16T00:10:00-08:00 16T01:30:15-08:00"},
		{"2027-03-13", "23:00 01:59 03:00", "13T23:00:00-08:00 14T01:59:00-08:00 14T03:00:00-07:00"},
		{"2027-03-14", "01:00 02:30 03:10", "14T01:00:00-08:00 14T03:30:00-07:00 14T03:30:00-07:00"}, // 02:30 is skipped
		{"2027-11-06", "23:00 01:30 02:00", "06T23:00:00-07:00 07T01:30:00-07:00 07T02:00:00-08:00"},
		{"2027-11-07", "00:10 2027-11-07T01:20:00-08:00 01:40", "07T00:10:00-07:00 07T01:20:00-08:00 07T01:40:00-08:00"},
	} {
		at := strings.Fields(test.times)
		d := dated(5, "A "+at[0], "B "+at[1], "C "+at[2])
		d.Date, d.TimeZone = test.date, "America/Los_Angeles"
		c := open(t, d)
		first, second := c.wantStatus("A", "B", StatusOpen), c.wantStatus("B", "C", StatusOpen)
		var got []string
		for _, instant := range []time.Time{first.DepartsAt, second.DepartsAt, second.ArrivesAt} {
			got = append(got, instant.Format("02T15:04:05-07:00"))
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s on %s is %s, want %s", test.times, test.date, got, test.want)
		}
		c.now = second.DepartsAt.Add(-time.Millisecond)
		c.must(&Purchase{From: "B"})
		if findings := auditOf(t, c.ledger); len(findings) > 0 {
			t.Errorf("%s on %s: %v", test.times, test.date, findings)
		}
	}
}

func TestStopTimeSpellsEveryInstantOfADayOnWhichClocksChange(t *testing.T) {
	zone, _ := LoadZone("", "America/Los_Angeles")
	for _, noon := range []time.Time{time.Date(2027, 3, 14, 12, 0, 0, 0, zone), time.Date(2027, 11, 7, 12, 0, 0, 0, zone), time.Date(2027, 11, 6, 12, 0, 0, 0, zone)} {
		for at := noon.Add(-12 * time.Hour); at.Before(noon.Add(18 * time.Hour)); at = at.Add(25 * time.Minute) {
			arrival := at.Add(50 * time.Minute)
			d := dated(1, "A "+StopTime(noon, at), "B "+StopTime(noon, arrival))
			d.Date, d.TimeZone = noon.Format(time.DateOnly), zone.String()
			if offer := open(t, d).wantStatus("", "", StatusOpen); !offer.DepartsAt.Equal(at) || !offer.ArrivesAt.Equal(arrival) {
				t.Fatalf("%+v gives %+v, want %v", d.Stops, offer, at)
			}
		}
	}
}

func TestALineMayCallTwiceAtAStation(t *testing.T) {
	c := open(t, dated(9, "A 10:00", "B 10:10", "C 10:20", "A 10:30", "B 10:40", "D 10:50"))
	for journey, want := range map[[2]string]string{
		{"A", "B"}: "10:00 10:10", {"A", "D"}: "10:30 10:50", {"A", "A"}: "10:00 10:30", {"C", "B"}: "10:20 10:40",
		{"A#2", "B"}: "10:30 10:40", {"A#1", "D"}: "10:00 10:50", {"", "D"}: "10:00 10:50",
	} {
		o := c.must(&Purchase{From: journey[0], To: journey[1]})
		if got := o.DepartsAt.Format("15:04 ") + o.ArrivesAt.Format("15:04"); got != want {
			t.Errorf("%v is %s, want %s", journey, got, want)
		}
	}
	c.refuses(UnknownStop, &Purchase{From: "A#3"})
	if from, to := c.Definition().JourneyNames(3, 4); from != "A#2" || to != "B#2" {
		t.Errorf("the second run from A to B is named %s, %s", from, to)
	}
}

func TestNobodyBoardsOrLeavesWhereTheTrainForbidsIt(t *testing.T) {
	d := dated(5, "A 10:00", "B 10:10", "C 10:20", "D 10:30")
	d.Stops[1].NoDropOff, d.Stops[2].NoPickup = true, true
	c := open(t, d)
	c.refuses(Invalid, &Purchase{To: "B"})
	c.refuses(Invalid, &Purchase{From: "C"})
	c.must(&Purchase{From: "B", To: "C"})
	if c.pass(70 * time.Minute); c.Summary(c.now).Status != StatusClosed {
		t.Fatal("the sale is open after the last stop that takes anybody on")
	}
}

func TestAQuotaKeepsTicketsForLongJourneysAndThenGoesToWaiters(t *testing.T) {
	d := dated(5, "A 12:00", "B 13:00", "C 14:00")
	d.Hold, d.Quotas = "3h", []Quota{{Keep: 3, Until: "2h"}}
	c := open(t, d)
	c.wantAvailable("A", "B", 2)
	c.wantAvailable("A", "C", 5)
	c.must(&Purchase{To: "B", Seats: named("1/1F 1/1D")})
	c.refuses(SoldOut, &Purchase{To: "B"})
	c.refuses(SeatTaken, &Purchase{To: "B", Seats: named("1/1A")})
	c.wantAvailable("B", "C", 2)
	c.must(&Purchase{})
	waiter := c.must(&Purchase{To: "B", WaitUntil: new(opening.Add(2 * time.Hour))})
	if want := opening.Add(time.Hour); !c.Deadline().Equal(want) {
		t.Fatalf("the deadline is %v, want the release at %v", c.Deadline(), want)
	}
	c.now = opening.Add(time.Hour)
	c.refuses(SoldOut, &Purchase{To: "B", Quantity: new(2)})
	c.wantState(waiter, Held)
	c.wantAvailable("A", "B", 1)
}

func TestFreedTicketsGatherForWaitersWhoComeFirst(t *testing.T) {
	d := train(3, "ABC", 3)
	d.WaitersFirst = true
	c := open(t, d)
	singles := []Order{c.must(&Purchase{}), c.must(&Purchase{}), c.must(&Purchase{})}
	family, later := c.must(&Purchase{Quantity: new(3), WaitUntil: c.inAnHour()}), c.must(&Purchase{To: "B", WaitUntil: c.inAnHour()})
	for _, o := range singles {
		c.wantState(family, Waiting)
		c.must(Cancel{numberOf(o)})
		c.wantAvailable("B", "C", 0)
		c.refuses(SoldOut, &Purchase{})
		c.wantState(later, Waiting)
	}
	c.wantState(family, Held)
}
