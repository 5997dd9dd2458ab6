package zookeeper

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// A claim's node is named _c_<id>-<detail->?<marker><sequence>. Curator looks
// only at the marker and what follows it, which leaves the detail to us.
const (
	protectedPrefix = "_c_"
	idLength        = 36
	lockMarker      = "lock-"
	latchMarker     = "latch-"
	readMarker      = "__READ__"
	writeMarker     = "__WRIT__"
	loweredDetail   = "was-" // and the serial, since a downgrade makes a new node
	// maxChildBytes bounds what a claim's node adds to its parent's path, with the four bytes of the length.
	maxChildBytes = 100
)

// node is a child that is a claim, in any library's dialect.
type node struct {
	driver.Claim // the key is the child's name
	sequence     int64
	recipe       recipe
	id           string // empty if it is foreign
	serial       int64  // set if it differs from the node's czxid
}

func parseNode(child string) (node, bool) {
	for _, dialect := range [...]struct {
		marker string
		kind   driver.Kind
		recipe recipe
	}{
		{lockMarker, driver.Mutex, mutexRecipe}, // Curator and go-zookeeper
		{latchMarker, driver.Candidate, latchRecipe},
		{readMarker, driver.Reader, readWriteRecipe},
		{writeMarker, driver.Writer, readWriteRecipe},
		{"__lock__", driver.Mutex, mutexRecipe}, // Kazoo
		{"__rlock__", driver.Reader, mutexRecipe},
	} {
		at := strings.LastIndex(child, dialect.marker)
		if at < 0 {
			continue
		}
		// A counter that has overflowed is negative, and may take one more character.
		digits := child[at+len(dialect.marker):]
		if sequence, err := strconv.ParseInt(digits, 10, 32); err == nil && (len(digits) == 10 || len(digits) == 11 && sequence < 0) {
			n := node{Claim: driver.Claim{Key: child, Shape: dialect.kind.Shape()}, sequence: sequence, recipe: dialect.recipe}
			n.readOwnPrefix(child[:at])
			return n, true
		}
	}
	return node{}, false
}

// readOwnPrefix knows our nodes by their UUID, which is of version 8 where Curator's is of version 4.
func (n *node) readOwnPrefix(prefix string) {
	rest, protected := strings.CutPrefix(prefix, protectedPrefix)
	if !protected || len(rest) <= idLength || rest[13:15] != "-8" {
		return
	}
	n.id = rest[:idLength]
	detail := strings.Trim(rest[idLength:], "-")
	if serial, lowered := strings.CutPrefix(detail, loweredDetail); lowered {
		n.serial, _ = strconv.ParseInt(serial, 10, 64) // if it is no number, the czxid serves
	} else if detail != "" {
		n.Shape = driver.ParseShape(detail)
	}
}

// nodePrefix is the name of a new claim's node, to which the server adds the sequence.
func nodePrefix(id string, shape driver.Shape) string {
	start := protectedPrefix + id + "-"
	switch shape.Kind {
	case driver.Mutex:
		return start + lockMarker
	case driver.Reader:
		return start + readMarker
	case driver.Writer:
		return start + writeMarker
	case driver.Candidate:
		return start + latchMarker
	default: // other libraries take it for a mutex, and wait
		return start + shape.String() + "-" + lockMarker
	}
}

// loweredNode names the reader that takes a writer's place. As in Curator, it has the writer's sequence.
func loweredNode(id string, serial, sequence int64) string {
	return fmt.Sprintf("%s%s-%s%d-%s%010d", protectedPrefix, id, loweredDetail, serial, readMarker, sequence)
}

// parseQueue returns the children that are claims, first to last.
func parseQueue(children []string) []node {
	queue := make([]node, 0, len(children))
	for _, child := range children {
		if n, ok := parseNode(child); ok {
			queue = append(queue, n)
		}
	}
	return sorted(queue)
}

func sorted(queue []node) []node {
	slices.SortFunc(queue, func(a, b node) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), strings.Compare(a.Key, b.Key))
	})
	return queue
}
