package catalogue

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
)

// A shelf holds the archived sales, of which a railway gains over a million a year
// and never loses one. Each takes about 50 bytes, and none is a pointer for the
// garbage collector to follow. The zero shelf is empty.
type shelf struct {
	records  strings.Builder   // each is a number in four bytes, the length of a name in one, and the name
	byNumber map[uint32]uint32 // offsets of records
	byHash   map[uint32]uint32 // likewise, by the name's hash or the next that was free
	sorted   []uint32          // likewise, by name; made when a page is wanted
	seed     maphash.Seed
}

const recordHeader = 5

func (s *shelf) add(l Listing) {
	if s.byNumber == nil {
		s.byNumber, s.byHash, s.seed = map[uint32]uint32{}, map[uint32]uint32{}, maphash.MakeSeed()
	}
	hash, _ := s.find(l.Name)
	offset := uint32(s.records.Len())
	s.byNumber[uint32(l.Number)], s.byHash[hash] = offset, offset
	s.records.Write(append(binary.BigEndian.AppendUint32(make([]byte, 0, recordHeader), uint32(l.Number)), byte(len(l.Name))))
	s.records.WriteString(l.Name)
}

func (s *shelf) at(offset uint32) Listing {
	record := s.records.String()[offset:]
	return Listing{Name: record[recordHeader:][:record[recordHeader-1]], Number: int(binary.BigEndian.Uint32([]byte(record[:4]))), Archived: true}
}

// find returns the listing of a name, which is zero if there is none, and its key in byHash.
func (s *shelf) find(name string) (hash uint32, _ Listing) {
	if s.byHash == nil {
		return 0, Listing{}
	}
	for hash = uint32(maphash.String(s.seed, name)); ; hash++ {
		offset, taken := s.byHash[hash]
		if !taken {
			return hash, Listing{}
		}
		if l := s.at(offset); l.Name == name {
			return hash, l
		}
	}
}

func (s *shelf) numbered(number int) Listing {
	if offset, found := s.byNumber[uint32(number)]; found && s.at(offset).Number == number {
		return s.at(offset)
	}
	return Listing{}
}

// page lists the first limit sales whose names sort after the given one.
func (s *shelf) page(after string, limit int) []Listing {
	if len(s.sorted) < len(s.byNumber) {
		s.sorted = make([]uint32, 0, len(s.byNumber))
		for offset := uint32(0); len(s.sorted) < len(s.byNumber); offset += uint32(recordHeader + len(s.at(offset).Name)) {
			s.sorted = append(s.sorted, offset)
		}
		slices.SortFunc(s.sorted, func(a, b uint32) int { return strings.Compare(s.at(a).Name, s.at(b).Name) })
	}
	return pageOf(s.sorted, s.at, after, limit)
}

// pageOf lists the first limit sales after a name, given keys that are in the order of the names.
func pageOf[Key any](sorted []Key, listingOf func(Key) Listing, after string, limit int) []Listing {
	start, found := slices.BinarySearchFunc(sorted, after, func(key Key, name string) int { return strings.Compare(listingOf(key).Name, name) })
	if found {
		start++
	}
	listings := make([]Listing, min(limit, len(sorted)-start))
	for i := range listings {
		listings[i] = listingOf(sorted[start+i])
	}
	return listings
}
