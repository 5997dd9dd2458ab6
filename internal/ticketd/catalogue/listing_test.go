package catalogue

import "testing"

func FuzzListing(f *testing.F) {
	f.Add(encodeListing(Listing{Name: "g1304", Number: 300, Archived: true}))
	f.Add([]byte{1, 1, 0x80})
	f.Add([]byte{1, 1, 1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, payload []byte) {
		if listing, err := decodeListing(payload); err == nil {
			if again, err := decodeListing(encodeListing(listing)); err != nil || again != listing {
				t.Fatalf("%+v came back as %+v, %v", listing, again, err)
			}
		}
	})
}
