package httpapi

import "testing"

func TestSearchingAndListingStations(t *testing.T) {
	s := start(t)
	s.want(201, "PUT /v1/sales/night", `{"train":"D\"9","date":"2099-01-15","time_zone":"Asia/Shanghai","classes":[{"name":"second","stock":5}],
		"stops":[{"name":"北京南","depart":"23:00"},{"name":"北京西","depart":"00:10"},{"name":"上海","arrive":"09:00"}]}`)
	s.want(201, "POST /v1/sales/night/orders", `{"from":"北京西"}`)
	const times = `"departs_at":"2099-01-16T00:10:00+08:00","arrives_at":"2099-01-16T09:00:00+08:00"`
	wantText(t, s.want(200, "GET /v1/journeys?from=北京南&from=北京西&to=上海&date=2099-01-16", ""),
		`{"journeys":[{"sale":"night","train":"D\"9","from":"北京西","to":"上海",`+times+`,"status":"open","classes":[{"name":"second","available":4}]}]}`)
	wantText(t, s.want(200, "GET /v1/journeys?from=上海&to=北京南&date=2099-01-16", ""), `{"journeys":[]}`)
	wantText(t, s.wantProblem(422, "unknown_stop", "GET /v1/journeys?from=北京&to=上海&date=2099-01-16", ""), "did you mean 北京南, 北京西?", `"field":"from"`)
	s.wantRefused("date", "GET /v1/journeys?from=北京南&to=上海&date=16/01/2099", "")
	wantText(t, s.want(200, "GET /v1/stations?prefix=北&limit=1", ""), `{"stations":["北京南"],"next":"北京南"}`)
	wantText(t, s.want(200, "GET /v1/stations?prefix=北&after=北京南", ""), `{"stations":["北京西"]}`)
	wantText(t, s.want(200, "GET /v1/sales/night/availability?from=北京西", ""), `{"status":"open",`+times)
	wantText(t, s.want(200, "GET /v1/sales/train/availability", ""), `{"status":"open","classes":`)
}
