package ledgertest

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Benchmark times the calls that selling and loading make, on an empty store.
func Benchmark(b *testing.B, s ledger.Store) {
	batch := strings.Repeat("x", 4096)
	write := func(b *testing.B, name string, head ledger.Mark, payloads ...string) ledger.Mark {
		a := To(name, head, payloads...)
		if err := s.Commit(b.Context(), a); err != nil {
			b.Error(err)
		}
		return a.Last()
	}
	read := func(name string, after ledger.Mark) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				for _, err := range ledger.Pages(b.Context(), s, name, after) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		}
	}

	var head, long ledger.Mark
	b.Run("Append", func(b *testing.B) {
		for b.Loop() {
			head = write(b, "sale", head, batch)
		}
	})
	var sales atomic.Int64
	b.Run("AppendManySales", func(b *testing.B) {
		b.SetParallelism(32)
		b.RunParallel(func(pb *testing.PB) {
			name, head := fmt.Sprint(sales.Add(1)), ledger.Mark{}
			for pb.Next() {
				head = write(b, name, head, batch[:200])
			}
		})
	})
	last := write(b, "sale", head, batch)
	b.Run("ReadNothingNew", read("sale", last))
	b.Run("ReadOneNew", read("sale", head))
	for range 100 {
		long = write(b, "long", long, slices.Repeat([]string{batch[:100]}, 1000)...)
	}
	b.Run("ChangesNothingNew", func(b *testing.B) {
		status, err := s.Status(b.Context())
		for b.Loop() && err == nil {
			_, err = s.Changes(b.Context(), status.Head, 1<<20)
		}
		if err != nil {
			b.Fatal(err)
		}
	})
	b.Run("Read100000", read("long", ledger.Mark{}))
	b.Run("DueAmong10000", func(b *testing.B) { benchmarkDue(b, s) })
}

func benchmarkDue(b *testing.B, s ledger.Store) {
	var group errgroup.Group
	group.SetLimit(64)
	for i := range 10_000 {
		a := To(fmt.Sprint("idle", i), ledger.Mark{}, "x")
		a.Deadline = noon().Add(time.Duration(i) * time.Second)
		group.Go(func() error { return s.Commit(b.Context(), a) })
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if due, err := s.Deadlines(b.Context(), noon(), 100); len(due) != 1 {
			b.Fatalf("due = %v, %v; want one", due, err)
		}
	}
}
