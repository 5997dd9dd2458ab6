package timetable

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A sale is found again by its name, so a train must keep its name from one
// edition of a feed to the next. Agencies renumber trip ids freely, and retime
// trains often. So a name has only as much as tells a train from the others of
// its date, in this order:
//
//	G1304                              its number
//	Local-0705                         and when it leaves; a train without a number starts here
//	Local-0705-San-Jose                and from where
//	Local-0705-San-Jose-1f3a9c2e70b4   and a digest of its trip id
const nameLevels = 4

// The most bytes of the parts of a name, which with the rest stay within catalogue.CheckName.
const (
	maxTrainPart   = 36
	maxStationPart = 30
)

func namesOf(prefix string, t *train) (names [nameLevels]string) {
	number, leaves, station := shortestName(prefix, t.publicName()), t.shift, ""
	if calls := t.trip.Calls; len(calls) > 0 {
		leaves, station = leaves+calls[0].Depart, slug(calls[0].Station, maxStationPart)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d", t.trip.ID, t.shift))
	names[1] = number + "-" + strings.ReplaceAll(strings.TrimSuffix(leaves.String(), ":00"), ":", "")
	names[2] = strings.TrimSuffix(names[1]+"-"+station, "-")
	names[3] = fmt.Sprintf("%s-%x", names[2], digest[:6])
	if names[0] = number; t.trip.Name == "" || len(t.trip.Starts) > 0 {
		names[0] = names[1]
	}
	return names
}

// shortestName begins all of a train's names.
func shortestName(prefix, train string) string {
	name := cmp.Or(slug(train, maxTrainPart), "train")
	if prefix == "" {
		return name
	}
	return strings.TrimSuffix(prefix, "-") + "-" + name
}

// distinctNames gives each train of one date the shortest of its names that no other has.
func distinctNames(trains []*train) []string {
	names, levels := make([]string, len(trains)), make([]int, len(trains))
	for lengthened := true; lengthened; {
		uses := make(map[string]int, len(trains))
		for i, t := range trains {
			names[i] = t.names[levels[i]]
			uses[names[i]]++
		}
		lengthened = false
		for i, name := range names {
			if uses[name] > 1 && levels[i] < nameLevels-1 {
				levels[i], lengthened = levels[i]+1, true
			}
		}
	}
	return names
}

// slug joins the words of a text with hyphens, in at most limit bytes.
func slug(text string, limit int) string {
	words := strings.FieldsFunc(norm.NFC.String(text), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
	joined := strings.TrimLeftFunc(strings.Join(words, "-"), func(r rune) bool { return r == '-' || unicode.IsMark(r) })
	return strings.TrimSuffix(strings.ToValidUTF8(joined[:min(len(joined), limit)], ""), "-")
}
