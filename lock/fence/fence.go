// Package fence makes a database refuse a writer whose lock has passed on.
//
// A process that is frozen while it holds a lock cannot be told that it has
// lost it, and may wake up and write. Each hold has a token that is higher than
// those before it. A guard keeps the highest token that it has seen beside the
// data, and in the same atomic step as each operation refuses any lower one.
//
// Guard reads as well as writes. A new holder's first guarded read shuts the
// old holder out; after an unguarded one, the old holder could still write, and
// the new one would then overwrite that unseen.
//
// Tokens of different locks cannot be compared, so each guarded name or key
// must always be used under the same lock, held exclusively.
package fence

import (
	"errors"
	"fmt"
)

// ErrStale means that a newer token has been seen, and nothing was done. The
// caller no longer holds its lock.
var ErrStale = errors.New("stale fencing token")

func checkToken(token int64) error {
	if token <= 0 {
		return fmt.Errorf("fence: the token is %d, and a hold's token is positive", token)
	}
	return nil
}

func stale(name string, token, newest int64) error {
	return fmt.Errorf("fence %q: %w: %d is older than %d", name, ErrStale, token, newest)
}
