package zookeeper

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// ownPrefix starts the names of the nodes that are no locks.
	ownPrefix = "_ticketlock"
	// escapeMark is legal in a path but not in a name. Six hex digits follow it.
	escapeMark = "\uFEFF"
)

// illegal reports whether ZooKeeper refuses r in a path. It counts in UTF-16, so that is all beyond it too.
func illegal(r rune) bool { return unicode.IsControl(r) || r >= 0xD800 && r <= 0xF8FF || r >= 0xFFF0 }

// dir is the parent of a name's claims. It is the root, a slash and the name,
// except that what ZooKeeper or a lock library would misread is escaped.
func (b *Backend) dir(name string) string {
	path := []byte(b.root)
	for part := range strings.SplitSeq(name, "/") {
		_, looksLikeClaim := parseNode(part)
		reserved := looksLikeClaim || strings.HasPrefix(part, ownPrefix) || len(path) == 0 && part == "zookeeper"
		path = appendEscaped(append(path, '/'), part, reserved)
	}
	return string(path)
}

// nameOf reverses dir.
func (b *Backend) nameOf(dir string) string {
	return unescape(strings.TrimPrefix(dir[len(b.root):], "/"))
}

func (b *Backend) valuePath(name string) string {
	return string(appendEscaped([]byte(b.root+"/"+ownPrefix+"-values/"), name, false))
}

func appendEscaped(path []byte, text string, lastToo bool) []byte {
	for i, r := range text {
		if illegal(r) || r == '/' || lastToo && i+utf8.RuneLen(r) == len(text) {
			path = fmt.Appendf(path, "%s%06x", escapeMark, r)
		} else {
			path = utf8.AppendRune(path, r)
		}
	}
	return path
}

func unescape(path string) string {
	pieces := strings.Split(path, escapeMark)
	for i, piece := range pieces[1:] {
		if r, err := strconv.ParseUint(piece[:min(6, len(piece))], 16, 21); err == nil && len(piece) >= 6 {
			pieces[i+1] = string(rune(r)) + piece[6:]
		}
	}
	return strings.Join(pieces, "")
}

// above returns the parent of a path, which is empty for a top-level node.
func above(path string) string { return path[:strings.LastIndexByte(path, '/')] }
