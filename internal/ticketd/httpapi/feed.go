package httpapi

import (
	"cmp"
	"context"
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

// A FeedPage is a piece of the feed of all sales.
type FeedPage struct {
	Events []office.Event `json:"events" nullable:"false"`
	Next   string         `json:"next" doc:"Pass this as after to go on"`
	More   bool           `json:"more" doc:"If false, the page ends with all that had happened when it was asked for"`
}

// A feedPosition is where to begin reading a feed. The empty cursor is that of the start.
type feedPosition struct {
	After string `query:"after" empty:"ok" doc:"A cursor, or latest. Default: the start"`
}

type streamPosition struct {
	feedPosition
	LastID string `header:"Last-Event-ID" empty:"ok" doc:"Overrides after"`
}

func (a *API) feedRoutes() {
	register(a, route{pattern: "GET /v1/events", id: "list-all-events", summary: "Read the feed of all sales from a cursor", role: access.Reader}, a.listAllEvents)
	register(a, route{pattern: "GET /v1/events/stream", id: "stream-all-events", summary: "Follow the feed of all sales as server-sent events", role: access.Reader, media: "text/event-stream"}, a.streamAllEvents)
	register(a, route{pattern: "GET /v1/sales/{sale}/events", id: "list-events", summary: "Read the feed from a cursor", role: access.Reader}, a.listEvents)
	register(a, route{pattern: "GET /v1/sales/{sale}/events/stream", id: "stream-events", summary: "Follow the feed as server-sent events", role: access.Reader, media: "text/event-stream"}, a.streamEvents)
}

func (a *API) listAllEvents(c *call, in *struct {
	feedPosition
	pageSize
}) (FeedPage, error) {
	feed, err := a.office.AllEvents(c.ctx, in.After, in.Limit)
	return FeedPage(feed), err
}

func (a *API) streamAllEvents(c *call, in *streamPosition) (nothing, error) {
	return nothing{}, a.stream(c, *in, func(ctx context.Context, after string) (office.Feed, error) {
		return a.office.AllEvents(ctx, after, streamPage)
	})
}

func (a *API) listEvents(c *call, in *struct {
	salePath
	feedPosition
	pageSize
}) (EventPage, error) {
	events, next, err := a.office.Events(c.ctx, in.Sale, in.After, in.Limit)
	return EventPage{events, next}, err
}

func (a *API) streamEvents(c *call, in *struct {
	salePath
	streamPosition
}) (nothing, error) {
	return nothing{}, a.stream(c, in.streamPosition, func(ctx context.Context, after string) (office.Feed, error) {
		events, next, err := a.office.Events(ctx, in.Sale, after, streamPage)
		return office.Feed{Events: events, Next: next, More: len(events) > 0}, err
	})
}

// stream ends at any failure after the first read, since the client resumes from its last id.
func (a *API) stream(c *call, from streamPosition, read func(ctx context.Context, after string) (office.Feed, error)) error {
	page, err := read(c.ctx, cmp.Or(from.LastID, from.After))
	if err != nil {
		return err
	}
	c.setHeader("Content-Type", "text/event-stream")
	c.setHeader("Cache-Control", "no-store")
	c.setHeader("X-Accel-Buffering", "no")
	for sent := (time.Time{}); err == nil; page, err = read(a.reads.context(), page.Next) {
		if len(page.Events) > 0 || time.Since(sent) >= streamPing {
			sent, err = time.Now(), c.write(formatEvents(page.Events, page.Next))
		}
		if err != nil || !a.keepStreaming(c, !page.More) {
			break
		}
	}
	return nil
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
