package ledger

import (
	"errors"
	"math/rand/v2"
	"testing"
)

func TestCursorComesBackFromItsText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var c Cursor
	for range 300 {
		if again, err := ParseCursor(c.String()); !again.Equal(c) || err != nil {
			t.Fatalf("%v came back as %v, %v", c.Marks(), again.Marks(), err)
		}
		c = c.Advance(LogMark{Log: random.IntN(MaxLogs), Position: random.Int64N(1 << random.IntN(40)), ID: random.Int64()})
	}
}

// Clients and witnesses keep this text.
func TestCursorTextIsStable(t *testing.T) {
	if got, want := (Cursor{}).Advance(LogMark{Log: 5, Position: 300, ID: 1}, LogMark{Position: 1, ID: 2}).String(), "cAAEAAAAAAAAAAgWsAgAAAAAAAAAB"; got != want {
		t.Fatalf("text = %s, want %s", got, want)
	}
}

func TestAdvanceOnlyGoesForwardAndChangesNoOtherCursor(t *testing.T) {
	first, second := LogMark{Position: 1, ID: 7}, LogMark{Position: 2, ID: 8}
	early := Cursor{}.Advance(first)
	if late := early.Advance(second, first); late.Mark(0) != second || early.Mark(0) != first {
		t.Fatalf("early %v, late %v", early.Marks(), late.Marks())
	}
}

func FuzzParseCursor(f *testing.F) {
	for _, text := range []string{"", "c", "7", "x", "cAAEAAAAAAAAAAg", "cAAEAAAAAAAAA", "cAAEAAAAAAAAAAg==", "cQAEAAAAAAAAAAg", "cAAAAAAAAAAAAAg", "cAP____________8"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseCursor(text)
		if err == nil && c.String() != text || err != nil && !errors.Is(err, ErrInvalid) {
			t.Fatalf("%q gave %v, %v", text, c, err)
		}
		for _, m := range c.Marks() {
			if m.Log >= MaxLogs || m.Position < 1 {
				t.Fatalf("%q gave the mark %+v", text, m)
			}
		}
	})
}
