package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// An Event is one line of a journal, with one field set. A hold or an access
// replaces the earlier one of the same ID, so a process that is killed leaves
// what it knew last.
type Event struct {
	Hold    *Hold    `json:",omitempty"`
	Access  *Access  `json:",omitempty"`
	Call    *Call    `json:",omitempty"`
	Trip    *Trip    `json:",omitempty"`
	Fault   *Fault   `json:",omitempty"`
	Wait    *Wait    `json:",omitempty"`
	Rush    *Rush    `json:",omitempty"`
	Loss    *Loss    `json:",omitempty"`
	Closing *Closing `json:",omitempty"`
}

// A Journal appends events to a file that other processes append to as well.
// It is safe for concurrent use.
type Journal struct {
	file *os.File

	mu  sync.Mutex
	err error
}

// Append opens the journal at path, and creates it if need be.
func Append(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return &Journal{file: file}, err
}

// Record writes an event. [Journal.Err] reports a failure.
func (j *Journal) Record(e Event) {
	line, err := json.Marshal(e)
	if err == nil {
		// The newline comes first, to end a line that a kill has cut short.
		_, err = j.file.Write(append([]byte("\n"), line...))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
}

// Err returns the first failure to record an event.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Parse reads the text of a journal.
func Parse(journal []byte) (*History, error) {
	h, holds, accesses := new(History), map[string]int{}, map[string]int{}
	for i, line := range bytes.Split(journal, []byte("\n")) {
		var e Event
		err := json.NewDecoder(bytes.NewReader(line)).Decode(&e)
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		case err != nil:
			return nil, fmt.Errorf("line %d of the history: %w", i+1, err)
		case e.Hold != nil:
			h.Holds = put(h.Holds, holds, e.Hold.ID, *e.Hold)
		case e.Access != nil:
			h.Accesses = put(h.Accesses, accesses, e.Access.ID, *e.Access)
		case e.Call != nil:
			h.Calls = append(h.Calls, *e.Call)
		case e.Trip != nil:
			h.Trips = append(h.Trips, *e.Trip)
		case e.Fault != nil:
			h.Faults = append(h.Faults, *e.Fault)
		case e.Wait != nil:
			h.Waits = append(h.Waits, *e.Wait)
		case e.Rush != nil:
			h.Rushes = append(h.Rushes, *e.Rush)
		case e.Loss != nil:
			h.Loss = e.Loss
		case e.Closing != nil:
			h.Closing = e.Closing
		}
	}
	return h, nil
}

func put[T any](list []T, places map[string]int, id string, item T) []T {
	if i, ok := places[id]; ok {
		list[i] = item
		return list
	}
	places[id] = len(list)
	return append(list, item)
}
