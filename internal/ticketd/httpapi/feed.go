package httpapi

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

const (
	streamPage = 1000
	streamPoll = 200 * time.Millisecond
	streamPing = 15 * time.Second
)

// An EventPage is a piece of a sale's feed.
type EventPage struct {
	Events []office.Event `json:"events" nullable:"false" doc:"Empty if there are no more for now"`
	Next   string         `json:"next" doc:"Pass this as after to go on"`
}

// A feedPosition is where to begin reading a sale's feed. The empty cursor is that of the start.
type feedPosition struct {
	salePath
	After string `query:"after" empty:"ok" doc:"A cursor, or latest. Default: the start"`
}

func (a *API) feedRoutes() {
	register(a, route{pattern: "GET /v1/sales/{sale}/events", id: "list-events", summary: "Read the feed from a cursor", role: access.Reader}, a.listEvents)
	register(a, route{pattern: "GET /v1/sales/{sale}/events/stream", id: "stream-events", summary: "Follow the feed as server-sent events", role: access.Reader, media: "text/event-stream"}, a.streamEvents)
}

func (a *API) listEvents(c *call, in *struct {
	feedPosition
	pageSize
}) (EventPage, error) {
	events, next, err := a.office.Events(c.ctx, in.Sale, in.After, in.Limit)
	return EventPage{events, next}, err
}

// streamEvents ends the stream at any failure, since the client resumes from its last id.
func (a *API) streamEvents(c *call, in *struct {
	feedPosition
	LastID string `header:"Last-Event-ID" empty:"ok" doc:"Overrides after"`
}) (nothing, error) {
	events, next, err := a.office.Events(c.ctx, in.Sale, cmp.Or(in.LastID, in.After), streamPage)
	if err != nil {
		return nothing{}, err
	}
	c.setHeader("Content-Type", "text/event-stream")
	c.setHeader("Cache-Control", "no-store")
	c.setHeader("X-Accel-Buffering", "no")
	for sent := (time.Time{}); err == nil; events, next, err = a.office.Events(a.reads.context(), in.Sale, next, streamPage) {
		idle := len(events) == 0
		if !idle || time.Since(sent) >= streamPing {
			sent, err = time.Now(), c.write(formatEvents(events, next))
		}
		if err != nil || !a.keepStreaming(c, idle) {
			break
		}
	}
	return nothing{}, nil
}

// keepStreaming waits a while if the feed is idle, and reports whether the client and the replica are still there.
func (a *API) keepStreaming(c *call, idle bool) bool {
	client := c.r.Context()
	if idle {
		select {
		case <-time.After(streamPoll):
		case <-client.Done():
		case <-a.draining.Done():
		}
	}
	return client.Err() == nil && a.draining.Err() == nil
}

// formatEvents gives a bare id if there are no events. That keeps the
// connection alive, and tells a client that began at "latest" where to resume.
func formatEvents(events []office.Event, next string) (b []byte) {
	if len(events) == 0 {
		return fmt.Appendf(nil, "id: %s\n\n", next)
	}
	for i := range events {
		b = fmt.Appendf(b, "id: %s\ndata: ", events[i].Cursor)
		b = append(appendJSON(b, &events[i]), '\n')
	}
	return b
}
