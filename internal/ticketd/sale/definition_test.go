package sale

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
)

func normalize(t *testing.T, text string) (Definition, error) {
	t.Helper()
	var d Definition
	if err := json.Unmarshal([]byte(text), &d); err != nil {
		t.Fatal(err)
	}
	return d.Normalize()
}

func TestDefinitionsHaveOneSpelling(t *testing.T) {
	got, err := normalize(t, `{"hold":"90 M","opens_at":"2027/1/15 08:00 +08:00",
		"stops":[{"name":" Cafe\u0301  Nord ","depart":"9:05"},{"name":"B","arrive":"23:58","depart":"00:04"},{"name":"C","arrive":"01:00+2"}],
		"classes":[{"name":"a","cars":[{"name":"1","seats":6,"row":"ac ｜ df"}]},{"name":"b","cars":[{"name":"1","seats":5,"row":"5"}]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := Definition{
		Hold: "1h30m", Extension: "1h30m", OpensAt: "2027-01-15T00:00:00Z",
		Stops: []Stop{{Name: "Café Nord", Depart: "09:05"}, {Name: "B", Arrive: "23:58", Depart: "00:04+1"}, {Name: "C", Arrive: "01:00+2"}},
		Classes: []Class{
			{Name: "a", Cars: []Car{{"1", 6, "AC|DF", 1}}},
			{Name: "b", Cars: []Car{{"1", 5, "5", 3}}},
		},
	}
	again, err := got.Normalize()
	if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again, want) {
		t.Fatalf("got %+v\nthen %+v, %v\nwant %+v", got, again, err, want)
	}
}

func TestBadDefinitionsNameTheField(t *testing.T) {
	const general = `"classes":[{"name":"g","stock":1}]`
	car := func(members string) string { return `"classes":[{"name":"g","cars":[{"name":"1",` + members + `}]}]` }
	for members, field := range map[string]string{
		``:                                         "classes",
		`"classes":[{"name":"g"}]`:                 "classes[0]",
		`"classes":[{"name":" ","stock":1}]`:       "classes[0].name",
		`"classes":[{"name":"g","stock":-1}]`:      "classes[0].stock",
		car(`"seats":0`):                           "classes[0].cars[0].seats",
		car(`"seats":500001`):                      "classes[0].cars[0].seats",
		car(`"seats":5,"row":"AB|A"`):              "classes[0].cars[0].row",
		car(`"seats":5,"row":"AB||C"`):             "classes[0].cars[0].row",
		car(`"seats":5,"row":"ABC DF"`):            "classes[0].cars[0].row",
		car(`"seats":8,"row":"4 4"`):               "classes[0].cars[0].row",
		car(`"seats":5,"row":"A2"`):                "classes[0].cars[0].row",
		car(`"seats":5,"first_row":2`):             "classes[0].cars[0].first_row",
		general + `,"hold":"0s"`:                   "hold",
		general + `,"hold":"10"`:                   "hold",
		general + `,"extension":"-1m"`:             "extension",
		general + `,"max_per_buyer":-1`:            "max_per_buyer",
		general + `,"title":"a\u0000"`:             "title",
		general + `,"stops":[{"name":"A"}]`:        "stops",
		general + `,"opens_at":"2027-01-15 08:00"`: "opens_at",
		general + `,"opens_at":"2027-01-15T08:00Z","closes_at":"2027-01-15T08:00Z"`:                             "closes_at",
		general + `,"stops":[{"name":"A"},{"name":"a"}]`:                                                        "stops[1].name",
		general + `,"stops":[{"name":"A","depart":"9:60"},{"name":"B"}]`:                                        "stops[0].depart",
		general + `,"stops":[{"name":"A","depart":"13:34"},{"name":"B","arrive":"13:15"}]`:                      "stops[1].arrive",
		`"classes":[{"name":"a","cars":[{"name":"1","seats":1}]},{"name":"b","cars":[{"name":"1","seats":1}]}]`: "classes[1].cars[0]",
	} {
		_, err := normalize(t, "{"+members+"}")
		if refusal, _ := errors.AsType[Refusal](err); refusal.Code != Invalid || refusal.Field != field {
			t.Errorf("{%s}: %v, want a refusal of %s", members, err, field)
		}
	}
}
