package main

import (
	"io"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

// serverKeys returns a replica's keys. Only one on the embedded store generates any.
func serverKeys(s *storage, out io.Writer) (access.Keys, error) {
	if s.embedded() {
		return access.FromDirectory(s.data, out)
	}
	return access.FromEnvironment()
}
