package lock

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	maxNameParts = 32
	maxEscaped   = 128
)

// CheckName returns an error that wraps [ErrInvalid] unless name is a legal name.
// Every operation checks its name, so this is only for checking input early.
func CheckName(name string) error {
	if fault := nameFault(name); fault != "" {
		return fmt.Errorf("%w name: %s", ErrInvalid, fault)
	}
	return nil
}

// EscapeName turns any text into one legal part of a name, of at most 128 bytes.
// Different texts give different parts, and the result is the same in every release.
//
// A slash, a percent sign and what a name may not contain become %XX, as in a URL.
// The empty text becomes "%". A result that is too long ends in "%-" and the text's SHA-256.
func EscapeName(text string) string {
	if text == "" {
		return "%"
	}
	var part []byte
	for rest := text; rest != "" && len(part) <= maxEscaped; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == '/' || r == '%' || r == utf8.RuneError || invisible(r) || text == "." || text == ".." {
			for _, b := range []byte(rest[:size]) {
				part = fmt.Appendf(part, "%%%02X", b)
			}
		} else {
			part = append(part, rest[:size]...)
		}
		rest = rest[size:]
	}
	if len(part) <= maxEscaped {
		return string(part)
	}
	start := strings.ToValidUTF8(string(part[:maxEscaped-2-2*sha256.Size]), "")
	return fmt.Sprintf("%s%%-%x", start, sha256.Sum256([]byte(text)))
}

func nameFault(name string) string {
	switch {
	case name == "":
		return "it is empty"
	case len(name) > driver.MaxName:
		return fmt.Sprintf("it has %d bytes, and the limit is %d", len(name), driver.MaxName)
	case !utf8.ValidString(name):
		return "it is not UTF-8"
	case strings.ContainsFunc(name, invisible):
		return "it has a control character or a byte order mark"
	case name[0] == '/':
		return "it starts with a slash"
	case strings.Count(name, "/") >= maxNameParts:
		return fmt.Sprintf("it has more than %d parts", maxNameParts)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return `a part of it is empty, "." or ".."`
		}
	}
	return ""
}

func invisible(r rune) bool { return unicode.IsControl(r) || r == '\uFEFF' }

// clip keeps an over-long name from flooding an error.
func clip(name string) string {
	if len(name) <= driver.MaxName {
		return name
	}
	return strings.ToValidUTF8(name[:64], "") + "…"
}
