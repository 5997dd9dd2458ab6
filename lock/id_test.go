package lock

import (
	"regexp"
	"testing"
)

func TestIDsRiseButCannotBeForetold(t *testing.T) {
	uuid := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	var source idSource
	last := source.next()
	for range 100 {
		id := source.next()
		if !uuid.MatchString(id) || id <= last || id[19:33] == last[19:33] {
			t.Fatalf("%s follows %s", id, last)
		}
		last = id
	}
}
