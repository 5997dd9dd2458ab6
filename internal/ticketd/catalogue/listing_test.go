package catalogue

import (
	"slices"
	"testing"
)

func FuzzListing(f *testing.F) {
	f.Add(encodeListings([]Listing{{Name: "g1304", Number: 300, Archived: true}, {Name: "a", Number: 1, Deleted: true, Seal: 7}}))
	f.Add([]byte{1, 1, 0x80})
	f.Add([]byte{1, 1, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, payload []byte) {
		if listing, err := decodeListings(payload); err == nil {
			if again, err := decodeListings(encodeListings(listing)); err != nil || !slices.Equal(again, listing) {
				t.Fatalf("%+v came back as %+v, %v", listing, again, err)
			}
		}
	})
}
