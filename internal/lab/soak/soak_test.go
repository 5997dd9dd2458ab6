package soak

import (
	"io"
	"strings"
	"testing"
)

func TestJudge(t *testing.T) {
	for complaint, spoil := range map[string]func(s *sample, i int){
		"":                       func(*sample, int) {},
		"replica 2, heap":        func(s *sample, i int) { s.heap[1] += 10 * i },
		"replica 3, resident":    func(s *sample, i int) { s.resident[2] += 10 * i },
		"replica 1, goroutines":  func(s *sample, i int) { s.goroutines[0] += 3 * i },
		"replica 1, sales":       func(s *sample, i int) { s.loaded[0] = i / 3 },
		"watches":                func(s *sample, i int) { s.watches += i / 3 },
		"too few orders":         func(s *sample, _ int) { s.orders /= 10 },
		"too few orders to show": func(s *sample, _ int) { s.orders = min(s.orders, 9000) }, // selling stopped
	} {
		history := make([]sample, samples)
		for i := range history {
			memory := min(50*i, 400+100*(i%3)) // warm-up, then a sawtooth
			history[i] = sample{orders: 300 * i, watches: i % 3, goroutines: [replicas]int{150, 150, 150}, heap: [replicas]int{memory, memory, memory}}
			history[i].resident = history[i].heap
			spoil(&history[i], i)
		}
		err := judge(io.Discard, history, 1000)
		if (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("err = %v, want %q", err, complaint)
		}
	}
}
