package httpapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// drainTimeout is well above the longest that an office keeps a request waiting.
const drainTimeout = 25 * time.Second

// Serve answers requests on a listener until ctx ends. It then stops accepting,
// and returns once the requests in progress are answered.
func (a *API) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:      a,
		ReadTimeout:  20 * time.Second,
		WriteTimeout: 2 * time.Minute,
		// A proxy must be the one to close an idle connection, or it may send an order into a closing one.
		IdleTimeout:    10 * time.Minute,
		MaxHeaderBytes: 32 << 10,
		ErrorLog:       slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	a.log.Info("draining")
	a.drain()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	err := server.Shutdown(ctx)
	if <-failed; err != nil {
		return errors.Join(fmt.Errorf("requests were still open after %v: %w", drainTimeout, err), server.Close())
	}
	return nil
}
