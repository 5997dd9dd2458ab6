package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

const (
	streamPage    = 1000
	streamPoll    = 200 * time.Millisecond
	streamPing    = 15 * time.Second
	streamTimeout = time.Minute // for the client to take each piece of a stream
)

// An EventPage is a piece of a sale's feed.
type EventPage struct {
	Events []office.Event `json:"events" nullable:"false" doc:"Empty if there are no more for now"`
	Next   string         `json:"next" doc:"Pass this as after to go on"`
}

// A FeedPosition is where to begin reading a sale's feed.
type FeedPosition struct {
	SalePath
	After string `query:"after" doc:"A cursor, or latest. Default: the start"`
}

func (a *API) feedRoutes() {
	register(a, route{pattern: "GET /v1/sales/{sale}/events", id: "list-events", summary: "Read the feed from a cursor", role: access.Shop}, a.listEvents)
	register(a, route{pattern: "GET /v1/sales/{sale}/events/stream", id: "stream-events", summary: "Follow the feed as server-sent events", role: access.Shop, streams: "text/event-stream"}, a.streamEvents)
}

func (a *API) listEvents(ctx context.Context, in *struct {
	FeedPosition
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}) (*body[EventPage], error) {
	events, next, err := a.office.Events(ctx, in.Sale, in.After, in.Limit)
	return reply(EventPage{events, next}, err)
}

// streamEvents ends the stream at any failure, since the client resumes from its last id.
func (a *API) streamEvents(ctx context.Context, in *struct {
	FeedPosition
	LastID string `header:"Last-Event-ID" doc:"Overrides after"`
}) (*huma.StreamResponse, error) {
	events, next, err := a.office.Events(ctx, in.Sale, cmp.Or(in.LastID, in.After), streamPage)
	return &huma.StreamResponse{Body: func(c huma.Context) {
		_, w := humago.Unwrap(c)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		for sent := (time.Time{}); err == nil; events, next, err = a.office.Events(ctx, in.Sale, next, streamPage) {
			if len(events) > 0 || time.Since(sent) >= streamPing {
				if sent = time.Now(); writePiece(w, formatEvents(events, next)) != nil {
					return
				}
			}
			if !a.pace(ctx, len(events) == 0) {
				return
			}
		}
	}}, err
}

// pace waits a while if the feed is idle, and reports whether to go on.
func (a *API) pace(ctx context.Context, idle bool) bool {
	if idle {
		select {
		case <-time.After(streamPoll):
		case <-ctx.Done():
		case <-a.draining.Done():
		}
	}
	return ctx.Err() == nil && a.draining.Err() == nil
}

// formatEvents gives a bare id if there are no events. That keeps the
// connection alive, and tells a client that began at "latest" where to resume.
func formatEvents(events []office.Event, next string) []byte {
	if len(events) == 0 {
		return fmt.Appendf(nil, "id: %s\n\n", next)
	}
	var b bytes.Buffer
	for _, event := range events {
		fmt.Fprintf(&b, "id: %s\ndata: ", event.Cursor)
		_ = encode(&b, event) // events always encode, on one line
		b.WriteByte('\n')
	}
	return b.Bytes()
}

func writePiece(w http.ResponseWriter, piece []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(streamTimeout)) // a writer without deadlines has none to extend
	if _, err := w.Write(piece); err != nil {
		return err
	}
	return control.Flush()
}
