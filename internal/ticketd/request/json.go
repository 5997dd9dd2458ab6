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
type decoder struct{ json.Tokenizer }

var errSyntax = errors.New("not JSON")

// decodeObject fills v from a text that is one JSON object.
func decodeObject(text []byte, v reflect.Value, members fields) error {
	var d decoder
	d.Reset(text)
	d.advance()
	err := d.object(v, members)
	if err == nil && (d.Next() || d.Err != nil) {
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

// advance moves to the next token, and returns it if it is punctuation. After
// the end or an error, the token is of no kind, so that nothing accepts it.
func (d *decoder) advance() json.Delim {
	if !d.Next() {
		d.Reset(nil)
	}
	return d.Delim
}

// text returns the content of a string token. Unlike String, it copies none that has no escape.
func (d *decoder) text() []byte {
	if bytes.IndexByte(d.Value, '\\') < 0 {
		return d.Value[1 : len(d.Value)-1]
	}
	return d.String()
}

// each calls read at the first token of each item up to the closing bracket.
func (d *decoder) each(closing json.Delim, read func() error) error {
	if d.advance() == closing {
		return nil
	}
	for {
		if err := read(); err != nil {
			return err
		}
		switch d.advance() {
		case closing:
			return nil
		case ',':
			d.advance()
		default:
			return errSyntax
		}
	}
}

func (d *decoder) object(v reflect.Value, members fields) error {
	if d.Delim != '{' {
		return invalid("", "must be an object")
	}
	var named, sent fieldSet // a member that is null is named, but not sent
	err := d.each('}', func() error {
		if d.Kind().Class() != json.String {
			return errSyntax
		}
		name := d.text()
		i := members.find(string(name))
		if i < 0 {
			return members.unknown(string(name))
		}
		f := &members[i]
		if named&(1<<i) != 0 {
			return invalid(f.Name, "is given twice")
		}
		if named |= 1 << i; d.advance() != ':' {
			return errSyntax
		}
		if d.advance(); d.Kind() == json.Null && f.nullOK {
			return nil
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
	if d.Delim != '[' {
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
	t := v.Type()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := d.Kind().Class(); {
	case t.Kind() == reflect.Slice:
		return d.list(allocate(v), f)
	case isText(t) && kind == json.String:
		return f.set(v, string(d.text()))
	case isText(t):
		return invalid("", "must be a string")
	case t.Kind() == reflect.Struct:
		return d.object(allocate(v), f.members)
	case t.Kind() == reflect.Int && kind != json.Num:
		return invalid("", "must be a number")
	case t.Kind() == reflect.Bool && kind != json.Bool:
		return invalid("", "must be true or false")
	}
	return f.set(v, string(d.Value))
}
