package expiry

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type sighting = Sighting[string]

func wantDue(t *testing.T, tracker *Tracker[string], want ...sighting) {
	t.Helper()
	if got := tracker.TakeDue(); !slices.Equal(got, want) {
		t.Fatalf("due = %v, want %v", got, want)
	}
}

func TestALeaseIsDueALengthAfterItsStampWasFirstSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tracker Tracker[string]
		wantDue(t, &tracker)
		tracker.Observe(sighting{"dead", 1, time.Minute}, sighting{"live", 1, time.Minute})
		time.Sleep(time.Minute - 1)
		if left := tracker.Observe(sighting{"dead", 1, time.Minute}, sighting{"live", 2, time.Minute}); left != 1 {
			t.Fatalf("left = %v, want 1ns", left)
		}
		wantDue(t, &tracker)
		time.Sleep(time.Nanosecond)
		wantDue(t, &tracker, sighting{"dead", 1, 0})
		wantDue(t, &tracker)

		tracker.Observe(sighting{"dead", 1, 0}) // as after a failure to end it
		wantDue(t, &tracker, sighting{"dead", 1, 0})
	})
}

func TestOneClientGoesOnFromAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var first, second Tracker[string]
		first.Observe(sighting{"dead", 1, time.Minute})
		time.Sleep(40 * time.Second)
		second.Observe(sighting{"dead", 1, time.Minute})
		if left := second.Observe(first.All()...); left != 20*time.Second {
			t.Fatalf("left = %v, want 20s", left)
		}
	})
}
