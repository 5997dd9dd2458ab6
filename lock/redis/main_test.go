package redis_test

import (
	"log/slog"
	"testing"

	"github.com/ticketlock/ticketlock/internal/connect/redisconn"
)

// TestMain keeps go-redis's line for each failed dial from burying a test's own failure.
func TestMain(m *testing.M) {
	redisconn.LogTo(slog.New(slog.DiscardHandler))
	m.Run()
}
