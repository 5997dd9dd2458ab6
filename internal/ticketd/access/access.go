// Package access holds the keys that open ticketd's API.
package access

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Role is what a key may do. Each includes those below it.
type Role int

// The roles.
const (
	Nobody Role = iota
	Shop
	Admin
)

// Keys lists the keys of each role. Having several lets one be replaced
// without downtime.
type Keys struct{ Admin, Shop []string }

// Split reads a list of keys that are separated by commas or white space.
func Split(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// Check refuses a set in which a shop key is also an admin key.
func (k Keys) Check() error {
	if slices.ContainsFunc(k.Shop, func(key string) bool { return slices.Contains(k.Admin, key) }) {
		return errors.New("a shop key is the same as an admin key")
	}
	return nil
}

// Role returns what a key may do, in a time that reveals only its length.
func (k Keys) Role(key string) Role {
	switch {
	case includes(k.Shop, key):
		return Shop
	case includes(k.Admin, key):
		return Admin
	}
	return Nobody
}

func includes(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return subtle.ConstantTimeCompare([]byte(k), []byte(key)) == 1 })
}

// Read returns the keys in a file. It fails if there are none.
func Read(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys := Split(strings.TrimPrefix(string(text), "\ufeff"))
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key; delete it to have one generated", path)
	}
	return keys, nil
}

// ReadOrCreate is Read, but first puts a random key in a file that does not
// exist, and reports that it did. Only its owner can read that file.
func ReadOrCreate(path string) (keys []string, created bool, err error) {
	if keys, err = Read(path); !errors.Is(err, fs.ErrNotExist) {
		return keys, false, err
	}
	// Linking a finished file leaves no half-written key, and lets one of two racing processes win.
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-*")
	if err != nil {
		return nil, false, err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, false, err
	}
	linkErr := os.Link(draft.Name(), path)
	if linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
		return nil, false, linkErr
	}
	keys, err = Read(path)
	return keys, linkErr == nil, err
}
