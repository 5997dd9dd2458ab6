package httpapi

import (
	"encoding/json"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// Health is the answer of a replica that is well.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

func (a *API) serviceRoutes() {
	register(a, route{pattern: "GET /healthz", id: "get-health", summary: "Is the process alive?"},
		func(*call, *nothing) (Health, error) { return Health{"ok"}, nil })
	register(a, route{pattern: "GET /readyz", id: "get-readiness", summary: "Can this replica sell?"}, a.ready)

	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(a.spec) })
	register(a, route{pattern: "GET /openapi.json", id: "get-openapi", summary: "This document", role: access.Reader},
		func(*call, *nothing) (json.RawMessage, error) { return document() })
}

func (a *API) ready(c *call, _ *nothing) (Health, error) {
	if a.draining.Err() != nil {
		return Health{}, &office.Failure{Code: office.ShuttingDown}
	}
	return Health{"ok"}, a.office.Ready(c.ctx)
}
