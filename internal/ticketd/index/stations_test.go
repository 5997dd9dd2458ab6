package index

import (
	"strings"
	"testing"
)

func TestTheClosestNameIsSuggestedFirst(t *testing.T) {
	var stations []*station
	for name := range strings.SplitSeq("北京,北京南,北京西,Ely,Newcastle,Newcastle Airport,Newark,Castle Cary,Haverfordwest", ",") {
		stations = append(stations, &station{name: name, folded: fold(name)})
	}
	for typed, want := range map[string]string{
		"北京南站": "北京南,北京", "newcastely": "Newcastle,Newcastle Airport,Ely", "castle": "Newcastle,Castle Cary,Newcastle Airport", "paris": "",
	} {
		if got := strings.Join(nearNames(stations, typed), ","); got != want {
			t.Errorf("for %s: %s, want %s", typed, got, want)
		}
	}
}
