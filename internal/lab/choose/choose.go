// Package choose picks the parts of an experiment that its user has named.
package choose

import (
	"fmt"
	"slices"
	"strings"
)

// Named returns the items that have one of the names, in their own order, or all
// if there are no names. For a name that no item has, its error lists the choices
// of this kind.
func Named[Item any](kind string, all []Item, names []string, nameOf func(Item) string) ([]Item, error) {
	var known []string
	var chosen []Item
	for _, item := range all {
		known = append(known, nameOf(item))
		if len(names) == 0 || slices.Contains(names, nameOf(item)) {
			chosen = append(chosen, item)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q: choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}
