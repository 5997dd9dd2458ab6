package httpapi

import (
	"context"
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
		func(context.Context, *struct{}) (*body[Health], error) { return reply(Health{"ok"}, nil) })
	register(a, route{pattern: "GET /readyz", id: "get-readiness", summary: "Can this replica sell?"}, a.ready)

	document := sync.OnceValues(a.document)
	register(a, route{pattern: "GET /openapi.json", id: "get-openapi", summary: "This document", role: access.Shop},
		func(context.Context, *struct{}) (*body[json.RawMessage], error) { return reply(document()) })
}

func (a *API) ready(ctx context.Context, _ *struct{}) (*body[Health], error) {
	if a.draining.Err() != nil {
		return nil, &office.Failure{Code: office.ShuttingDown}
	}
	return reply(Health{"ok"}, a.office.Ready(ctx))
}

func (a *API) document() (json.RawMessage, error) {
	spec := a.huma.OpenAPI()
	// Problem takes the place of the error type that huma registers.
	delete(spec.Components.Schemas.Map(), "ErrorModel")
	delete(spec.Components.Schemas.Map(), "ErrorDetail")
	return json.Marshal(spec)
}
