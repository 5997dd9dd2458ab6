package request

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Codes for a body that could not be read. Any other refusal is sale.Invalid.
const (
	Malformed sale.Code = "malformed_request"
	TooLarge  sale.Code = "body_too_large"
	TooSlow   sale.Code = "request_timeout"
)

// ReadTime is how long a request may wait for each read from the office.
const ReadTime = 10 * time.Second

// A Parser reads requests into structs of type T. It is safe for concurrent use.
type Parser[T any] struct {
	Shape
	headerKeys []string // of Header, as net/http spells them
	body       []int    // the index of the field Body, or nil
	members    fields
	form       fields
}

// A Shape lists what a route takes, for its documentation.
type Shape struct {
	Path, Query, Header []Field
	Body                reflect.Type // nil if there is none
	NeedsBody           bool
}

// NewParser panics if T has a field that no request could fill.
func NewParser[T any]() *Parser[T] {
	t := reflect.TypeFor[T]()
	p := &Parser[T]{
		Shape: Shape{Path: fieldsOf(t, "path"), Query: fieldsOf(t, "query"), Header: fieldsOf(t, "header")},
		form:  fieldsOf(t, "form"),
	}
	for _, f := range p.Header {
		p.headerKeys = append(p.headerKeys, textproto.CanonicalMIMEHeaderKey(f.Name))
	}
	if body, ok := t.FieldByName("Body"); ok {
		p.Body, p.body, p.members = body.Type, body.Index, fieldsOf(body.Type, "json")
		p.NeedsBody = slices.ContainsFunc(p.members, func(f Field) bool { return f.Required })
	}
	return p
}

// Parse fills a zero value from a request and its body, which ReadBody returns.
// The body is a form if T has form fields, and otherwise JSON, whatever the
// Content-Type says. Nothing in the value refers to body. An error is a sale.Refusal.
func (p *Parser[T]) Parse(r *http.Request, body []byte, into *T) error {
	v := reflect.ValueOf(into).Elem()
	for i := range p.Path {
		f := &p.Path[i]
		if err := f.set(v.FieldByIndex(f.Index), r.PathValue(f.Name)); err != nil {
			return within(f.Name, err)
		}
	}
	if err := p.parseHeaders(r.Header, v); err != nil {
		return err
	}
	if err := parsePairs(r.URL.RawQuery, v, p.Query); err != nil {
		return err
	}
	switch {
	case p.form != nil:
		return parsePairs(string(body), v, p.form)
	case len(bytes.TrimSpace(body)) == 0 && !p.NeedsBody:
		return nil
	case p.body == nil:
		return decodeObject(body, v, nil) // accepts only {}
	}
	return decodeObject(body, v.FieldByIndex(p.body), p.members)
}

func (p *Parser[T]) parseHeaders(header http.Header, v reflect.Value) error {
	var sent fieldSet
	for i, key := range p.headerKeys {
		for _, value := range header[key] {
			if err := fields(p.Header).add(v, i, value, &sent); err != nil {
				return err
			}
		}
	}
	return fields(p.Header).finish(v, sent)
}

// parsePairs reads a query or a form. url.ParseQuery would drop what it cannot
// read, and build a map for each request.
func parsePairs(text string, v reflect.Value, list fields) error {
	var sent fieldSet
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		i := list.find(name)
		if nameErr != nil || i < 0 {
			return list.unknown(rawName)
		}
		value, err := url.QueryUnescape(rawValue)
		if err != nil || strings.Contains(rawValue, ";") {
			return invalid(list[i].Name, "is not URL-encoded; write %% as %%25, and ; as %%3B")
		}
		if err := list.add(v, i, value, &sent); err != nil {
			return err
		}
	}
	return list.finish(v, sent)
}

// add stores a value of the ith parameter. Only a list may be sent more than once.
func (list fields) add(v reflect.Value, i int, value string, sent *fieldSet) error {
	f := &list[i]
	if *sent&(1<<i) != 0 && f.Type.Kind() != reflect.Slice {
		return invalid(f.Name, "is given twice")
	}
	if *sent |= 1 << i; value == "" && f.emptyOK && f.fallback != "" {
		value = f.fallback
	}
	return within(f.Name, f.set(v.FieldByIndex(f.Index), value))
}

// ReadBody returns a whole body of at most limit bytes, in buffer if it fits.
// An error is a sale.Refusal.
func ReadBody(r *http.Request, limit int64, buffer []byte) (body []byte, err error) {
	switch size := r.ContentLength; {
	case size == 0 || size > limit:
	case size > 0 && size <= int64(len(buffer)):
		body = buffer[:size]
		_, err = io.ReadFull(r.Body, body)
	default: // memory is taken as the bytes arrive, not as they are announced
		body, err = io.ReadAll(io.LimitReader(r.Body, limit+1))
	}
	switch {
	case max(r.ContentLength, int64(len(body))) > limit:
		return nil, sale.Refusal{Code: TooLarge, Detail: fmt.Sprintf("the body is too large; the limit here is %d KiB", limit>>10)}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, sale.Refusal{Code: TooSlow, Detail: "the body came too slowly"}
	case err != nil:
		return nil, sale.Refusal{Code: Malformed, Detail: "the body was cut short"}
	}
	return body, nil
}
