package access

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Keys come from an environment variable or else from a file in the data
// directory. They are never flags, which other users of the machine could read.

// Variable returns the name of the environment variable with the role's keys.
func (r Role) Variable() string { return "TICKETD_" + strings.ToUpper(r.String()) + "_KEY" }

// Given returns the keys in the role's environment variable.
func (r Role) Given() []string { return split(os.Getenv(r.Variable())) }

func (r Role) file(dir string) string { return filepath.Join(dir, r.String()+".key") }

// current returns the role's keys as they are now.
func (r Role) current(dir string) ([]string, error) {
	if keys := r.Given(); len(keys) > 0 {
		return keys, nil
	}
	return readFile(r.file(dir))
}

// collect gets the keys of every role.
func collect(get func(Role) ([]string, error)) (keys Keys, err error) {
	for _, role := range roles {
		if *keys.of(role), err = get(role); err != nil {
			return Keys{}, err
		}
	}
	return keys, keys.Check()
}

// FromEnvironment returns the keys of a replica that shares its store with
// others. They all need the same keys, so none is generated.
func FromEnvironment() (Keys, error) {
	if len(Admin.Given()) == 0 {
		return Keys{}, errors.New("set TICKETD_ADMIN_KEY, and TICKETD_SHOP_KEY for the shop: replicas of a shared store need the same keys, so none is generated")
	}
	return collect(func(role Role) ([]string, error) { return role.Given(), nil })
}

// FromDirectory returns the keys of a lone replica, and generates those that are
// neither in the environment nor in dir. It shows a key on out only when it is
// new, to keep it out of later logs.
func FromDirectory(dir string, out io.Writer) (Keys, error) {
	return collect(func(role Role) ([]string, error) {
		if keys := role.Given(); len(keys) > 0 {
			return keys, nil
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		keys, created, err := readOrCreate(role.file(dir))
		if created {
			fmt.Fprintf(out, "Generated %s=%s and kept it in %s\n", role.Variable(), keys[0], role.file(dir))
		} else if err == nil {
			fmt.Fprintf(out, "Read %s from %s\n", role.Variable(), role.file(dir))
		}
		return keys, err
	})
}

// ClientKey returns a key that has at least the given role: one from the
// environment if there is any, and otherwise one from dir.
func ClientKey(need Role, dir string) (string, error) {
	for role := Admin; role >= need; role-- {
		if keys := role.Given(); len(keys) > 0 {
			return keys[0], nil
		}
	}
	var firstErr error
	for role := Admin; role >= need; role-- {
		keys, err := readFile(role.file(dir))
		if err == nil {
			return keys[0], nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	variables := Admin.Variable()
	if need != Admin {
		variables += " or " + need.Variable()
	}
	return "", fmt.Errorf("set %s, or point --data at the server's directory: %w", variables, firstErr)
}

// split reads a list of keys that are separated by commas or white space.
func split(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// readFile returns the keys in a file. It fails if there are none.
func readFile(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys := split(strings.TrimPrefix(string(text), "\ufeff"))
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key; delete it to have one generated", path)
	}
	return keys, nil
}

// readOrCreate is readFile, but first puts a random key in a file that does not
// exist, and reports that it did. Only its owner can read that file.
func readOrCreate(path string) (keys []string, created bool, err error) {
	if keys, err = readFile(path); !errors.Is(err, fs.ErrNotExist) {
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
	keys, err = readFile(path)
	return keys, linkErr == nil && err == nil, err
}
