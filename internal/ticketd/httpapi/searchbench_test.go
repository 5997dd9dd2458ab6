package httpapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// BenchmarkSearch finds 17 trains, with many callers who share the read of the log.
func BenchmarkSearch(b *testing.B) {
	s := start(b)
	for train := range 17 {
		s.want(201, fmt.Sprint("PUT /v1/sales/g", train), fmt.Sprintf(`{"train":"G%d","date":"2099-01-15","time_zone":"Asia/Shanghai",
			"stops":[{"name":"济南西","depart":"09:%02[1]d"},{"name":"南京南","arrive":"12:00"}],
			"classes":[{"name":"second","stock":500},{"name":"first","stock":50},{"name":"business","stock":10}]}`, train))
	}
	b.ReportAllocs()
	b.SetParallelism(128)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		w := &sink{header: http.Header{}}
		r := httptest.NewRequestWithContext(b.Context(), "GET", "/v1/journeys?from=%E6%B5%8E%E5%8D%97%E8%A5%BF&to=%E5%8D%97%E4%BA%AC%E5%8D%97&date=2099-01-15", nil)
		r.Header.Set("Authorization", "Bearer "+readKey)
		for pb.Next() {
			if s.api.ServeHTTP(w, r); w.status != http.StatusOK {
				b.Errorf("status %d", w.status)
			}
		}
	})
}
