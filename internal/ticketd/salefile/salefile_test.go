package salefile

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ticketlock/ticketlock/examples"
)

func TestTheSamplesHaveTheirSeats(t *testing.T) {
	for name, want := range map[string]struct{ stops, seats int }{"g1304": {16, 576}, "beijing-shanghai": {7, 1193}, "concert": {0, 880}} {
		text, err := examples.Sales.ReadFile(name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		file, err := Read(bytes.NewReader(text))
		seats := 0
		for _, class := range file.Classes {
			for _, car := range class.Cars {
				seats += car.Seats
			}
		}
		if err != nil || file.Name != name || len(file.Stops) != want.stops || seats != want.seats {
			t.Errorf("%s: %v, %d stops, %d seats", name, err, len(file.Stops), seats)
		}
	}
}

const plain = `max_per_buyer: 10
opens_at: 2027-01-15T08:00:00+08:00
stops:
  - {name: 广州南, depart: "09:05"}
  - name: "no"
classes:
  - {name: "01", stock: 1200}
`

func TestSpellingsGiveTheSameSale(t *testing.T) {
	want, err := Read(strings.NewReader(plain))
	if err != nil || *want.Classes[0].Stock != 1200 {
		t.Fatal(want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          utf16,
		"no-break spaces": strings.ReplaceAll(plain, ": ", ":\u00a0"),
		"no quotes":       strings.ReplaceAll(plain, `"`, ""),
		"comments":        strings.NewReplacer("10\n", "10 #2 for each day\n", "+08:00", "+08:00 # 8 in Beijing", `"no"`, `"no" #2`).Replace(plain),
		"markers":         "---\n" + plain + "---\n",
		"key styles":      strings.NewReplacer("max_per_buyer", "maxPerBuyer", "stops", "Stops", "opens_at", "opens-at").Replace(plain),
		"numbers":         strings.NewReplacer("10\n", "010\n", "1200", `"1,200"`).Replace(plain),
		"times":           strings.NewReplacer("T08:00:00+", " 08:00 +", "09:05", "9:05").Replace(plain),
		"JSON": "{\n\t\"max_per_buyer\":10,\"opens_at\":\"2027-01-15T00:00:00Z\",\"title\":null,\n" +
			"\t\"stops\":[{\"name\":\"\\u5e7f州南\",\"depart\":\"09:05\"},{\"name\":\"no\"}],\"classes\":[{\"name\":\"01\",\"stock\":1200.0}]}",
	} {
		if got, err := Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

// JSON writers spell these in ways that YAML does not have.
func TestJSONEscapes(t *testing.T) {
	file, err := Read(strings.NewReader(`{"title":"AC\/DC \ud83c\udfb8","classes":[{"name":"a","stock":1}]}`))
	if err != nil || file.Title != "AC/DC 🎸" {
		t.Fatalf("title %q, %v", file.Title, err)
	}
}

func TestErrorsNameTheLineAndTheField(t *testing.T) {
	edit := func(old, replacement string) string { return strings.Replace(plain, old, replacement, 1) }
	for text, want := range map[string]string{
		"# nothing\n":                      "the file is empty",
		"- a\n":                            "line 1: expected a mapping",
		edit("stock", "stok"):              `line 7: classes[0]: unknown key "stok"; the keys here are name, stock, cars`,
		edit("1200", "1.200"):              `line 7: classes[0].stock: "1.200" is not a whole number`,
		edit("1200", "1.5"):                "line 7: classes[0].stock",
		edit("1200", "1,200"):              `line 7: classes[0]: unknown key "200"`,
		edit("1200", "-1"):                 "line 7: classes[0].stock: must be from 0",
		edit("1200", "[1]"):                "line 7: classes[0].stock: must be a single value",
		edit("+08:00", ""):                 "line 2: opens_at: \"2027-01-15T08:00:00\" is not a time with its UTC offset",
		edit(`name: "no"`, "arrive: 9:30"): "line 5: stops[1].name: a name is required",
		edit("  - name", "\t- name"):       "line 5: YAML is indented with spaces",
		"```yaml\n" + plain + "```\n":      "line 1: remove the ```",
		edit("1200}", "1200"):              "not valid YAML or JSON: line",
		plain + "title: Symphony #9\n":     `line 8: title: YAML takes "#9" for a comment`,
		plain + "Max-Per-Buyer: 2\n":       "line 8: max_per_buyer: is given twice",
		plain + "---\n" + plain:            "line 8: a file describes one sale",
		strings.Repeat("#", MaxSize+1):     "at most 2 MiB",
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\ngave %v, want %s", text, err, want)
		}
	}
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	text := "classes: [&class {name: a, cars: [&car {name: b, seats: 1}" + strings.Repeat(", *car", 1000) + "]}" + strings.Repeat(", *class", 1000) + "]"
	if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), "more than 50000 values") {
		t.Fatal(err)
	}
}

func TestAliasesCannotMultiplyALongValue(t *testing.T) {
	text := "classes: [{name: a, cars: [{name: c, seats: 1, row: &long A" + strings.Repeat(" ", 900_000) + "|B}"
	var cars strings.Builder
	for i := range 500 {
		fmt.Fprintf(&cars, ", {name: c%d, seats: 1, row: *long}", i)
	}
	if _, err := Read(strings.NewReader(text + cars.String() + "]}]")); err == nil || !strings.Contains(err.Error(), "cars[2].row: with its aliases written out") {
		t.Fatalf("%.200v", err)
	}
}
