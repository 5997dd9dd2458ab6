package etcd

import (
	"maps"
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// own is one of a lease's claims.
type own struct {
	id, name  string
	slot, key string
	joined    time.Time
	lease     clientv3.LeaseID // the one that its key is known to be attached to
	serial    int64            // 0 until its Join is known to have landed
}

// slots says where a lease's claims are, from before their Join until their Leave has succeeded.
//
// A slot is used again once it is free. etcd keeps a deleted key in its index until
// a compaction, so a new key for each claim would make each listing slower than the last.
// But a write that got no answer may land at any time, and must not hit a later claim.
// So after one, no slot that has been used so far is ever given out again.
type slots struct {
	mu     sync.Mutex
	byID   map[string]own
	taken  map[string]bool
	lowest int // the lowest number that may be given out
	unused int // the lowest number that never was
}

// take gives a claim the first free slot that begins with stem.
func (s *slots) take(stem string, c driver.Change) own {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID, s.taken = make(map[string]own), make(map[string]bool)
	}
	claim := own{id: c.ID, name: c.Name, joined: time.Now()}
	for n := s.lowest; claim.slot == "" || s.taken[claim.slot]; n++ {
		claim.slot, s.unused = stem+strconv.Itoa(n), max(s.unused, n+1)
	}
	claim.key = claimKey(claim.slot, c.Shape, claim.joined)
	s.byID[c.ID], s.taken[claim.slot] = claim, true
	return claim
}

func (s *slots) landed(claim own, serial int64, lease clientv3.LeaseID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	claim.serial, claim.lease = serial, lease
	s.byID[claim.id] = claim
}

func (s *slots) free(claim own) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, claim.id)
	delete(s.taken, claim.slot)
}

// retireAll is called after a write with an unknown outcome.
func (s *slots) retireAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lowest = s.unused
}

func (s *slots) find(id string) (claim own, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	claim, found = s.byID[id]
	return claim, found
}

func (s *slots) isTaken(slot string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.taken[slot]
}

func (s *slots) all() map[string]own {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byID)
}
