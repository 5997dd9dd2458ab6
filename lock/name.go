package lock

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const maxNameParts = 32

// CheckName returns an error that wraps [ErrInvalid] unless name is a legal name.
// Every operation checks its name, so this is only for checking input early.
func CheckName(name string) error {
	if fault := nameFault(name); fault != "" {
		return fmt.Errorf("%w name: %s", ErrInvalid, fault)
	}
	return nil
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
