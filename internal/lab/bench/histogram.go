package bench

import (
	"math"
	"time"
)

// bucketsPerDoubling makes a quantile right to within a tenth.
const bucketsPerDoubling = 8

// A histogram counts waits in fixed space, however many there are.
type histogram struct {
	buckets [40 * bucketsPerDoubling]uint32 // from a nanosecond to 18 minutes
	count   int64
	worst   time.Duration
}

func (h *histogram) add(wait time.Duration) {
	bucket := int(math.Log2(float64(max(wait, 1))) * bucketsPerDoubling)
	h.buckets[min(bucket, len(h.buckets)-1)]++
	h.count++
	h.worst = max(h.worst, wait)
}

func (h *histogram) merge(other *histogram) {
	for i, n := range other.buckets {
		h.buckets[i] += n
	}
	h.count += other.count
	h.worst = max(h.worst, other.worst)
}

// quantile is in milliseconds.
func (h *histogram) quantile(q float64) float64 {
	left := q * float64(h.count)
	for i, n := range h.buckets {
		if left -= float64(n); left <= 0 {
			return math.Exp2((float64(i)+0.5)/bucketsPerDoubling) / 1e6
		}
	}
	return 0
}
