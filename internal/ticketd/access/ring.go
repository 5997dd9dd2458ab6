package access

import "sync/atomic"

// A Ring holds keys that can be replaced while they are in use.
type Ring struct{ keys atomic.Pointer[Keys] }

// NewRing returns a ring that holds keys.
func NewRing(keys Keys) *Ring {
	r := new(Ring)
	r.Replace(keys)
	return r
}

// Keys returns the present keys, which the caller must not modify.
func (r *Ring) Keys() Keys { return *r.keys.Load() }

// Replace puts keys in the place of the present ones.
func (r *Ring) Replace(keys Keys) { r.keys.Store(&keys) }

// Role returns what a key may do now.
func (r *Ring) Role(key string) Role { return r.Keys().Role(key) }
