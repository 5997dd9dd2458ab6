package history

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestJournalKeepsTheLastWordAndSurvivesATornLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	journal, err := Append(path)
	if err != nil {
		t.Fatal(err)
	}
	journal.Record(Event{Hold: &Hold{ID: "a", Sure: 1}})
	_, torn := journal.file.WriteString("\n" + `{"Hold":{"ID":"b","Su`)
	journal.Record(Event{Hold: &Hold{ID: "a", Sure: 2, Token: 1<<62 + 1}})
	text, err := os.ReadFile(path)
	if err := errors.Join(torn, err, journal.Err(), journal.Close()); err != nil {
		t.Fatal(err)
	}
	h, err := Parse(text)
	if want := []Hold{{ID: "a", Sure: 2, Token: 1<<62 + 1}}; err != nil || !slices.Equal(h.Holds, want) {
		t.Fatalf("Parse = %+v, %v; want the holds %+v", h, err, want)
	}
	if _, err := Parse(append(text, "\nnonsense"...)); err == nil {
		t.Error("a line that is no event was passed over")
	}
	if journal.Record(Event{}); journal.Err() == nil {
		t.Error("an event that could not be written was passed over")
	}
}
