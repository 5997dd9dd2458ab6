package httpapi

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// A sink is a ResponseWriter that costs nothing.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkHotRoutes has many callers, who share the store's reads and appends as in a rush.
func BenchmarkHotRoutes(b *testing.B) {
	for _, route := range []struct{ name, method, path, body string }{
		{"purchase", "POST", "/v1/sales/big/orders", `{"buyer":"customer-8841","class":"second","from":"济南西","to":"南京南","quantity":2}`},
		{"availability", "GET", "/v1/sales/big/availability?from=%E6%B5%8E%E5%8D%97%E8%A5%BF&to=%E5%8D%97%E4%BA%AC%E5%8D%97", ""},
	} {
		b.Run(route.name, func(b *testing.B) {
			s := start(b)
			s.want(201, "PUT /v1/sales/big", `{"stops":[{"name":"济南西"},{"name":"南京南"}],"classes":[{"name":"second","stock":1000000000}]}`)
			b.ReportAllocs()
			b.SetParallelism(128)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				body, w := strings.NewReader(route.body), &sink{header: http.Header{}}
				r := httptest.NewRequestWithContext(b.Context(), route.method, route.path, body)
				r.Header.Set("Authorization", "Bearer "+shopKey)
				for pb.Next() {
					_, _ = body.Seek(0, io.SeekStart)
					if s.api.ServeHTTP(w, r); w.status >= 300 {
						b.Errorf("status %d", w.status)
					}
				}
			})
		})
	}
}
