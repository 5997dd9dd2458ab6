package request

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

type item struct {
	Name string `json:"name"`
	Size *int   `json:"size,omitempty" minimum:"1"`
}

type content struct {
	Text  string     `json:"text,omitempty"`
	Note  string     `json:"note,omitempty" empty:"ok"`
	Flag  bool       `json:"flag,omitempty"`
	At    *time.Time `json:"at,omitempty"`
	Items []item     `json:"items,omitempty"`
	IDs   []string   `json:"ids,omitempty" nullable:"false"`
}

type input struct {
	From  []string `query:"from"`
	Limit int      `query:"limit" maximum:"9" default:"5"`
	Body  content
}

func parse(query, body string) (in input, err error) {
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	r.URL.RawQuery = query
	err = NewParser[input]().Parse(r, []byte(body), &in)
	return in, err
}

const fullBody = ` {"Text":"李\n\u00e9", "note":"", "flag":true, "at":"2027-01-15T08:00:00Z", "items":[{"name":"a","size":2},{"name":"b","size":null}], "ids":["x"]} `

func TestWhatIsSentIsHonoured(t *testing.T) {
	got, err := parse("from=a+b&&from=%E6%9D%8E", fullBody)
	want := input{From: []string{"a b", "李"}, Limit: 5, Body: content{
		Text: "李\né", Flag: true, At: new(time.Date(2027, 1, 15, 8, 0, 0, 0, time.UTC)), Items: []item{{"a", new(2)}, {"b", nil}}, IDs: []string{"x"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v, %v", got, err)
	}
}

func TestWhatIsNotHonouredIsNamed(t *testing.T) {
	for _, test := range [][3]string{
		{"form=a", "", "form: is unknown here; expected from, limit"},
		{"from=a&from=", "", "from: is empty"},
		{"from=a;limit=2", "", "from: is not URL-encoded"},
		{"from=%ff", "", "from: must be UTF-8"},
		{"limit=10", "", "limit: must be at most 9"},
		{"limit=1&LIMIT=1", "", "limit: is given twice"},
		{"", `{"text":"a","t\u0065xt":"b"}`, "text: is given twice"},
		{"", `{"text":"\ud800"}`, "text: must be UTF-8"},
		{"", `{"":1}`, `"": is unknown`},
		{"", `{"flag":"true"}`, "flag: must be true or false"},
		{"", `{"at":"2027-01-15"}`, "at: \"2027-01-15\" is not a time"},
		{"", `{"items":[]}`, "items: is empty"},
		{"", `{"items":[{"name":"a"},{"name":null}]}`, "items[1].name: is required"},
		{"", `{"items":[{"name":""}]}`, "items[0].name: must not be empty"},
		{"", `{"items":[{"name":"a","size":0}]}`, "items[0].size: must be at least 1"},
		{"", `{"ids":null}`, "ids: must be a list"},
		{"", `{"ids":["a",""]}`, "ids[1]: is empty"},
		{"", `null`, "body: must be an object"},
		{"", `{"surprise":1`, "the body is not JSON"},
		{"", `{"ids":` + strings.Repeat("[", 1<<20), "the body is not JSON"},
	} {
		if _, err := parse(test[0], test[1]); err == nil || !strings.HasPrefix(err.Error(), test[2]) {
			t.Errorf("?%s %.80s: %v, want %s", test[0], test[1], err, test[2])
		}
	}
}

// FuzzBody compares the decoder with the standard library's.
func FuzzBody(f *testing.F) {
	for i := range len(fullBody) {
		f.Add(fullBody[:i])
		f.Add(fullBody[:i] + fullBody[i+1:])
		f.Add(fullBody[:i] + "," + fullBody[i:])
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := parse("", body)
		if strings.TrimSpace(body) == "" {
			return
		}
		refusal, _ := errors.AsType[sale.Refusal](err)
		if json.Valid([]byte(body)) == (refusal.Code == Malformed) {
			t.Fatalf("%q: %v", body, err)
		}
		var want content
		if err == nil && (json.Unmarshal([]byte(body), &want) != nil || !reflect.DeepEqual(got.Body, want)) {
			t.Fatalf("%q: %+v, want %+v", body, got.Body, want)
		}
	})
}
