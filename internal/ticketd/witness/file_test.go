package witness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
	"github.com/ticketlock/ticketlock/lock"
)

func emptyWitness() *Witness {
	return &Witness{heads: map[string]head{}, unlogged: map[string]head{}, unsaved: map[string]head{}}
}

func (w *Witness) grow(name string) {
	w.Note(name, ledger.Mark{Position: w.Head(name).Position + 1, ID: ledger.NewID()})
}

func saveAndRead(t *testing.T, f *file, w *Witness) (size int64) {
	t.Helper()
	if err := f.save(w); err != nil {
		t.Fatal(err)
	}
	records, err := readFile(f.path)
	if err != nil || len(records) != 1 || !maps.Equal(records[0].Heads, w.heads) {
		t.Fatalf("the file has %.200v (%v)", records, err)
	}
	info, err := os.Stat(f.path)
	if err != nil {
		t.Fatal(err)
	}
	return info.Size()
}

func TestTheFileStaysWholeAndBounded(t *testing.T) {
	f, w := &file{path: filepath.Join(t.TempDir(), "witness")}, emptyWitness()
	var largest int64
	for range 12 {
		for i := range 1000 {
			w.grow(fmt.Sprintf("sale/%08d/%0200d", i, i))
		}
		largest = max(largest, saveAndRead(t, f, w))
	}
	if largest > 2<<20 {
		t.Errorf("a record of 250 kB grew to %d bytes", largest)
	}
}

func TestTheFileSurvivesATornLineAndItsOwnDeletion(t *testing.T) {
	f, w := &file{path: filepath.Join(t.TempDir(), "witness")}, emptyWitness()
	w.grow("sale/00000001/a")
	saveAndRead(t, f, w)
	text, err := os.ReadFile(f.path)
	if err != nil {
		t.Fatal(err)
	}
	for _, damage := range []func() error{
		func() error { return os.WriteFile(f.path, append(text, "\n{\"heads\":{\"sale/"...), 0o600) },
		func() error { return os.Remove(f.path) },
	} {
		if err := damage(); err != nil {
			t.Fatal(err)
		}
		w.grow("sale/00000002/b")
		saveAndRead(t, f, w)
	}
}

func TestADamagedFileIsNotTakenForAnEmptyOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "witness")
	for _, text := range []string{"", "{}", `{"heads":{"sale/00000001/a":"1:zz"}}`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readFile(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestTheLargestRecordFitsOnALockServer(t *testing.T) {
	w := emptyWitness()
	for range maxAccepted {
		w.accepted = append(w.accepted, idText(ledger.NewID()))
	}
	for i := range 2 * maxRecent {
		w.Note(catalogue.Listing{Name: strings.Repeat("n", 128), Number: sale.MaxSaleNumber - i}.Ledger(), ledger.Mark{Position: 1 << 62, ID: ledger.NewID()})
	}
	w.origin = idText(ledger.NewID())
	if data, err := json.Marshal(w.latest()); err != nil || len(data) > lock.MaxRegister {
		t.Fatalf("%d bytes, %v", len(data), err)
	}
}
