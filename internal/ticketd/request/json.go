package request

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/segmentio/encoding/json"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A decoder fills a struct from JSON in one pass. The libraries' own decoders
// cannot tell an empty member from an absent one, and let a repeated one win.
// It descends only where the struct does, so deep nesting costs nothing.
type decoder struct{ rest []byte }

var errSyntax = errors.New("not JSON")

// decodeObject fills v from a text that is one JSON object.
func decodeObject(text []byte, v reflect.Value, members fields) error {
	d := decoder{text}
	err := d.object(v, members)
	if d.peek(); err == nil && len(d.rest) > 0 {
		err = errSyntax
	}
	if err == nil {
		return nil
	}
	// A text that is not JSON is refused as such, whatever else is wrong with it.
	if cause := stdjson.Unmarshal(text, new(stdjson.RawMessage)); cause != nil || errors.Is(err, errSyntax) {
		return sale.Refusal{Code: Malformed, Detail: fmt.Sprintf("the body is not JSON: %v", cause)}
	}
	if refusal, _ := errors.AsType[sale.Refusal](err); refusal.Field == "" {
		return within("body", err)
	}
	return err
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (d *decoder) peek() byte {
	for ; len(d.rest) > 0; d.rest = d.rest[1:] {
		if c := d.rest[0]; c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

// take skips a punctuation mark if it comes next, and reports whether it did.
func (d *decoder) take(mark byte) bool {
	if d.peek() != mark {
		return false
	}
	d.rest = d.rest[1:]
	return true
}

// text reads a string. It leaves escapes to the library.
func (d *decoder) text() ([]byte, error) {
	if d.peek() != '"' {
		return nil, errSyntax
	}
	end, escaped := 1, false
	for ; end < len(d.rest) && d.rest[end] != '"' && d.rest[end] >= ' '; end++ {
		if d.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if end >= len(d.rest) || d.rest[end] != '"' {
		return nil, errSyntax
	}
	quoted := d.rest[:end+1]
	if d.rest = d.rest[end+1:]; !escaped {
		return quoted[1:end], nil
	}
	if !json.Valid(quoted) {
		return nil, errSyntax
	}
	return json.Unescape(quoted), nil
}

// literal reads a number, true, false or null.
func (d *decoder) literal() (string, error) {
	end := bytes.IndexAny(d.rest, ",]} \n\r\t")
	if end < 0 || !json.Valid(d.rest[:end]) {
		return "", errSyntax
	}
	text := d.rest[:end]
	d.rest = d.rest[end:]
	return string(text), nil
}

// each calls read for each item up to the closing bracket.
func (d *decoder) each(closing byte, read func() error) error {
	for first := true; !d.take(closing); first = false {
		if !first && !d.take(',') {
			return errSyntax
		}
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) object(v reflect.Value, members fields) error {
	if !d.take('{') {
		return invalid("", "must be an object")
	}
	var named, sent fieldSet // a member that is null is named, but not sent
	err := d.each('}', func() error {
		name, err := d.text()
		if err != nil || !d.take(':') {
			return errSyntax
		}
		i := members.find(string(name))
		if i < 0 {
			return members.unknown(string(name))
		}
		f := &members[i]
		if named&(1<<i) != 0 {
			return invalid(f.Name, "is given twice")
		}
		if named |= 1 << i; d.peek() == 'n' && f.nullOK {
			_, err := d.literal()
			return err
		}
		sent |= 1 << i
		return within(f.Name, d.value(v.FieldByIndex(f.Index), f))
	})
	if err != nil {
		return err
	}
	return members.finish(v, sent)
}

func (d *decoder) list(v reflect.Value, f *Field) error {
	if !d.take('[') {
		return invalid("", "must be a list")
	}
	err := d.each(']', func() error {
		if err := d.value(appendZero(v), f); err != nil {
			return within(fmt.Sprintf("[%d]", v.Len()-1), err)
		}
		return nil
	})
	if err == nil && v.Len() == 0 {
		return f.checkEmpty()
	}
	return err
}

func (d *decoder) value(v reflect.Value, f *Field) error {
	switch next := d.peek(); {
	case v.Kind() == reflect.Slice:
		return d.list(v, f)
	case f.kind == reflect.String && next == '"':
		text, err := d.text()
		if err != nil {
			return err
		}
		return f.set(v, string(text))
	case f.kind == reflect.String:
		return invalid("", "must be a string")
	case f.kind == reflect.Struct:
		return d.object(allocate(v), f.members)
	case f.kind == reflect.Int && next != '-' && (next < '0' || next > '9'):
		return invalid("", "must be a number")
	case f.kind == reflect.Bool && next != 't' && next != 'f':
		return invalid("", "must be true or false")
	}
	text, err := d.literal()
	if err != nil {
		return err
	}
	return f.set(v, text)
}
