package office

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A feedCursor is a place in the feed of all sales. It never changes.
type feedCursor struct {
	done    ledger.Cursor       // the changes whose events have all been read
	partial map[int]partialRead // of the change that follows, by log
}

type partialRead struct {
	id     int64 // of the change's mark
	events int
}

const partialFormat = "%d-%d-%x"

func (c feedCursor) String() string {
	text := []byte(c.done.String())
	for _, log := range slices.Sorted(maps.Keys(c.partial)) {
		text = fmt.Appendf(text, "."+partialFormat, log, c.partial[log].events, c.partial[log].id)
	}
	return string(text)
}

func parseFeedCursor(text string) (c feedCursor, err error) {
	if text == "" {
		return c, nil
	}
	parts := strings.SplitN(text, ".", 1+ledger.MaxLogs)
	c.done, err = ledger.ParseCursor(parts[0])
	for _, part := range parts[1:] {
		var mark ledger.LogMark
		var events int
		if _, err := fmt.Sscanf(part, partialFormat, &mark.Log, &events, &mark.ID); err == nil && events > 0 {
			c = c.within(mark, events)
		}
	}
	if err != nil || c.String() != text { // which also exposes a part that could not be read
		return c, unknownFeedCursor()
	}
	return c, nil
}

// within returns the cursor after some of the events of the next change of a log.
func (c feedCursor) within(mark ledger.LogMark, events int) feedCursor {
	partial := map[int]partialRead{}
	maps.Copy(partial, c.partial)
	partial[mark.Log] = partialRead{mark.ID, events}
	return feedCursor{c.done, partial}
}

// past returns the cursor after the next change of a log.
func (c feedCursor) past(mark ledger.LogMark) feedCursor {
	partial := maps.Clone(c.partial)
	delete(partial, mark.Log)
	return feedCursor{c.done.Advance(mark), partial}
}

// fits reports whether a page that follows c.done agrees with the changes that c points into.
func (c feedCursor) fits(page ledger.ChangePage) bool {
	for log, read := range c.partial {
		i := slices.IndexFunc(page.Changes, func(change ledger.Change) bool { return change.Mark.Log == log })
		if i < 0 && !page.More || i >= 0 && page.Changes[i].Mark.ID != read.id {
			return false
		}
	}
	return true
}

func unknownFeedCursor() error {
	return sale.Refusal{Code: UnknownCursor, Field: "after", Detail: "this is not a cursor of this store's feed, or the store has lost the events that it follows"}
}
