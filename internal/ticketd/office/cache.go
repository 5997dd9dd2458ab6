package office

import "sync"

// A cache keeps values up to a total size, and forgets random ones to make room.
// It is safe for concurrent use.
type cache[K comparable, V interface{ size() int64 }] struct {
	budget int64

	mu     sync.RWMutex
	values map[K]V
	total  int64
}

func newCache[K comparable, V interface{ size() int64 }](budget int64) *cache[K, V] {
	return &cache[K, V]{budget: budget, values: map[K]V{}}
}

// get returns the zero value if there is none.
func (c *cache[K, V]) get(key K) V {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.values[key]
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
	c.total += value.size()
	for other := range c.values {
		if c.total <= c.budget {
			break
		}
		c.remove(other)
	}
	c.values[key] = value
}

func (c *cache[K, V]) forget(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

func (c *cache[K, V]) remove(key K) {
	if value, kept := c.values[key]; kept {
		c.total -= value.size()
		delete(c.values, key)
	}
}

func (c *cache[K, V]) size() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.total
}
