// Package access holds the keys that open ticketd's API: where they come from,
// what each may do, and how they are replaced while a replica runs.
package access

import (
	"crypto/subtle"
	"fmt"
	"slices"
)

// A Role is what a key may do. Each includes those below it.
type Role int

// The roles.
const (
	Nobody Role = iota
	Reader
	Shop
	Admin
)

// String returns the name of the role's key.
func (r Role) String() string { return [...]string{"no", "read", "shop", "admin"}[r] }

// Keys lists the keys of each role. Having several lets one be replaced
// without downtime.
type Keys struct{ Admin, Shop, Read []string }

// roles are those that have keys.
var roles = [...]Role{Admin, Shop, Reader}

func (k *Keys) of(role Role) *[]string {
	return [...]*[]string{Reader: &k.Read, Shop: &k.Shop, Admin: &k.Admin}[role]
}

// Check refuses a set in which one key has two roles.
func (k Keys) Check() error {
	for i, higher := range roles {
		for _, lower := range roles[i+1:] {
			if slices.ContainsFunc(*k.of(lower), func(key string) bool { return slices.Contains(*k.of(higher), key) }) {
				return fmt.Errorf("a %s key is the same as one of the %s keys", lower, higher)
			}
		}
	}
	return nil
}

func (k Keys) equal(other Keys) bool {
	return slices.Equal(k.Admin, other.Admin) && slices.Equal(k.Shop, other.Shop) && slices.Equal(k.Read, other.Read)
}

// Role returns what a key may do, in a time that reveals only its length.
func (k Keys) Role(key string) Role {
	switch {
	case includes(k.Shop, key):
		return Shop
	case includes(k.Admin, key):
		return Admin
	case includes(k.Read, key):
		return Reader
	}
	return Nobody
}

func includes(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return subtle.ConstantTimeCompare([]byte(k), []byte(key)) == 1 })
}
