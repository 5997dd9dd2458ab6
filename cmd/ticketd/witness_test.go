package main

import (
	"log/slog"
	"testing"
)

func TestTheWitnessIsSharedOnlyOnAnotherServer(t *testing.T) {
	const store = "postgres://ticketd:secret@db1:5432,db2:5432/tickets?sslmode=require&password=secret"
	const address = "db1:5432,db2:5432/tickets?sslmode=require"
	for lockURL, want := range map[string]string{
		"":                                   "",
		"memory://":                          "",
		"postgres://db1:5432,db2:5432/locks": "",
		"zk://zk1,zk2/root":                  address,
	} {
		s := server{storage: storage{data: t.TempDir(), url: store}, lockURL: lockURL}
		places, err := s.witnessPlaces(t.Context(), nil, slog.New(slog.DiscardHandler))
		if err != nil || places.File == "" || places.StoreAddress != want {
			t.Errorf("with the lock at %q: %+v, %v; want the address %q", lockURL, places, err, want)
		}
	}
}

func TestAMemoryBudgetIsASize(t *testing.T) {
	for text, want := range map[string]byteSize{"512MiB": 512 << 20, "2 gb": 2e9, "1.5G": 15e8, "512": 0, "-1GB": 0, "lots": 0, "": 0} {
		var size byteSize
		if err := size.Set(text); size != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %d, %v; want %d", text, size, err, want)
		}
	}
}
