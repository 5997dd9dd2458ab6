package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock"
)

func TestTimesAreSecondsOrDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "2": 2 * time.Second, ".25": 250 * time.Millisecond, "1m30s": 90 * time.Second} {
		var got seconds
		if err := got.Set(text); err != nil || got.duration() != want {
			t.Errorf("%q gives %v, %v; want %v", text, &got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "NaN", "inf", "1m30", "1,5", "99999999999999"} {
		if new(seconds).Set(text) == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestOnlyPlainTextIsPrintedAsItIs(t *testing.T) {
	for text, want := range map[string]string{
		"订单/42 é":      "订单/42 é",
		"a\x1b]0;b\a":  `"a\x1b]0;b\a"`,
		"a\u009b31m":   `"a\u009b31m"`,
		"a\u202eb":     `"a\u202eb"`,
		"cell\xffcell": `"cell\xffcell"`,
	} {
		if got := printable(text); got != want {
			t.Errorf("printable(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestLargeTokensSurviveJSON(t *testing.T) {
	text, err := json.Marshal(newClaim(lock.Claim{Token: 1<<53 + 1}))
	if err != nil || !strings.Contains(string(text), `"token":"9007199254740993"`) {
		t.Fatalf("got %s, %v", text, err)
	}
}
