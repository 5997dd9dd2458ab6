package httpapi

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/request"
)

// newSpec returns an OpenAPI document that has no route yet.
func newSpec() *huma.OpenAPI {
	spec := huma.DefaultConfig("ticketd", "1").OpenAPI
	spec.Info.Description = "Sells tickets from any number of replicas, and never one twice."
	spec.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	code := spec.Components.Schemas.Schema(reflect.TypeFor[Problem](), false, "").Properties["code"]
	for _, c := range allCodes() {
		code.Enum = append(code.Enum, c)
	}
	return spec
}

// operation describes a route that takes in and answers with an out.
func (a *API) operation(r route, in request.Shape, out reflect.Type) *huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := &huma.Operation{
		Method: method, Path: path, OperationID: r.id, Summary: r.summary, Responses: a.responses(r, out),
	}
	op.Parameters = a.parameters(a.parameters(a.parameters(nil, "path", in.Path), "query", in.Query), "header", in.Header)
	if in.Body != nil {
		op.RequestBody = &huma.RequestBody{Required: in.NeedsBody, Content: a.content(jsonType, in.Body)}
	}
	if r.role != access.Nobody {
		op.Security = []map[string][]string{{"key": {}}}
		op.Description = "The least key that may call this is the " + r.role.String() + " key."
	}
	return op
}

func (a *API) parameters(list []*huma.Param, part string, fields []request.Field) []*huma.Param {
	for _, f := range fields {
		schema := huma.SchemaFromField(a.spec.Components.Schemas, f.StructField, f.Name)
		list = append(list, &huma.Param{Name: f.Name, In: part, Required: f.Required, Description: schema.Description, Schema: schema})
	}
	return list
}

func (a *API) responses(r route, out reflect.Type) map[string]*huma.Response {
	if r.media != "" {
		out = reflect.TypeFor[string]()
	}
	headers := map[string]*huma.Header{}
	for name, meaning := range r.headers {
		headers[name] = &huma.Header{Description: meaning, Schema: &huma.Schema{Type: huma.TypeString}}
	}
	responses := map[string]*huma.Response{
		"default": {Description: "A refusal or a failure", Content: a.content(problemType, reflect.TypeFor[Problem]())},
	}
	add := func(status int) {
		responses[strconv.Itoa(status)] = &huma.Response{
			Description: http.StatusText(status), Headers: headers, Content: a.content(cmp.Or(r.media, jsonType), out),
		}
	}
	if add(cmp.Or(r.status, http.StatusOK)); r.creates {
		add(http.StatusCreated)
	}
	return responses
}

func (a *API) content(media string, t reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{media: {Schema: a.spec.Components.Schemas.Schema(t, true, "")}}
}
