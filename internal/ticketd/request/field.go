// Package request reads an HTTP request into a struct, for the API and the
// console alike. Whatever was sent either lands in the struct or is refused by
// name: an unknown or repeated field, a wrong type, a value out of range, and a
// body or a query where the struct has none.
//
// The struct's tags are those from which huma writes the OpenAPI document:
//
//	path, query, header, form   where a parameter comes from, and its name
//	json                        a member of the field Body; required unless omitempty or omitzero
//	required:"true"             a parameter that must be sent
//	default, minimum, maximum, enum
//	nullable:"false"            null is refused; otherwise it means that the member is absent
//	empty:"ok"                  "" and [] mean that the field is absent; otherwise they are refused
//
// An empty value is refused by default because an absent one usually asks for
// more: every buyer's orders, the whole line, any seat.
package request

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A Field is a parameter, or a member of a JSON object.
type Field struct {
	reflect.StructField
	Name     string
	Required bool

	kind             reflect.Kind // of a value, or of a list's items; String for a time
	emptyOK, nullOK  bool
	fallback         string
	minimum, maximum *int
	enum             []string
	members          fields // if the field holds JSON objects
}

// fields are those of one struct that come from one part of a request.
type fields []Field

// A fieldSet has a bit for each of some fields.
type fieldSet uint64

// fieldsOf lists the fields of a struct that have a tag. It panics at one that
// it could not fill, so that such a route fails at once.
func fieldsOf(t reflect.Type, tag string) (list fields) {
	for _, member := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(member.Tag.Get(tag), ",")
		if name == "" || name == "-" {
			continue
		}
		f := Field{
			StructField: member, Name: name,
			Required: tag == "path" || tag == "json" && options == "" || member.Tag.Get("required") == "true",
			emptyOK:  member.Tag.Get("empty") == "ok", nullOK: member.Tag.Get("nullable") != "false",
			fallback: member.Tag.Get("default"), minimum: bound(member, "minimum"), maximum: bound(member, "maximum"),
			enum: strings.FieldsFunc(member.Tag.Get("enum"), func(r rune) bool { return r == ',' }),
		}
		item := itemType(member.Type)
		switch f.kind = item.Kind(); {
		case item == reflect.TypeFor[time.Time]():
			f.kind = reflect.String
		case f.kind == reflect.String || f.kind == reflect.Int || f.kind == reflect.Bool:
		case f.kind == reflect.Struct && tag == "json":
			f.members = fieldsOf(item, tag)
		default:
			panic(fmt.Sprintf("request: cannot read %s into a %v", name, member.Type))
		}
		list = append(list, f)
	}
	if len(list) > 64 {
		panic(fmt.Sprintf("request: %v has more fields than a fieldSet", t))
	}
	return list
}

func bound(member reflect.StructField, tag string) *int {
	if n, err := strconv.Atoi(member.Tag.Get(tag)); err == nil {
		return &n
	}
	return nil
}

// itemType returns what a pointer or a list holds.
func itemType(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		return t.Elem()
	}
	return t
}

// find returns the index of a field, or -1. Letter case does not matter.
func (list fields) find(name string) int {
	for i := range list {
		if own := list[i].Name; len(own) == len(name) && (own == name || strings.EqualFold(own, name)) {
			return i
		}
	}
	return -1
}

func (list fields) unknown(name string) error {
	names := make([]string, len(list))
	for i, f := range list {
		names[i] = f.Name
	}
	return invalid(fmt.Sprintf("%.100s", cmp.Or(name, `""`)), "is unknown here; expected %s", cmp.Or(strings.Join(names, ", "), "nothing"))
}

// finish gives the fields that were not sent their defaults.
func (list fields) finish(v reflect.Value, sent fieldSet) error {
	for i := range list {
		switch f := &list[i]; {
		case sent&(1<<i) != 0:
		case f.Required:
			return invalid(f.Name, "is required")
		case f.fallback != "":
			if err := f.set(v.FieldByIndex(f.Index), f.fallback); err != nil {
				return within(f.Name, err)
			}
		}
	}
	return nil
}

// set stores one value, or appends it if v is a list.
func (f *Field) set(v reflect.Value, text string) error {
	switch {
	case text == "":
		return f.checkEmpty()
	case !utf8.ValidString(text) || strings.Contains(text, "\uFFFD"): // which a broken JSON escape becomes
		return invalid("", "must be UTF-8 text")
	case len(f.enum) > 0:
		i := slices.IndexFunc(f.enum, func(value string) bool { return strings.EqualFold(value, text) })
		if i < 0 {
			return invalid("", "%.40q is not one of: %s", text, strings.Join(f.enum, ", "))
		}
		text = f.enum[i]
	}
	if v.Kind() == reflect.Slice {
		v = appendZero(v)
	}
	switch v = allocate(v); v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Int:
		return f.setInt(v, text)
	case reflect.Bool:
		if text != "true" && text != "false" {
			return invalid("", "%.40q is not true or false", text)
		}
		v.SetBool(text == "true")
	default:
		instant, _ := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()) // fieldsOf admits only a time here
		if instant.UnmarshalText([]byte(text)) != nil {
			return invalid("", "%.40q is not a time such as 2027-01-15T08:00:00+08:00", text)
		}
	}
	return nil
}

func (f *Field) setInt(v reflect.Value, text string) error {
	switch n, err := strconv.Atoi(strings.TrimSpace(text)); {
	case errors.Is(err, strconv.ErrRange):
		return invalid("", "%.40s is out of range", text)
	case err != nil:
		return invalid("", "%.40q is not a whole number", text)
	case f.minimum != nil && n < *f.minimum:
		return invalid("", "must be at least %d, not %d", *f.minimum, n)
	case f.maximum != nil && n > *f.maximum:
		return invalid("", "must be at most %d, not %d", *f.maximum, n)
	default:
		v.SetInt(int64(n))
		return nil
	}
}

func (f *Field) checkEmpty() error {
	switch {
	case f.emptyOK:
		return nil
	case f.Required:
		return invalid("", "must not be empty")
	}
	return invalid("", "is empty; give it a value, or leave it out")
}

// allocate returns v or, if it is a pointer, a new value that it then points to.
func allocate(v reflect.Value) reflect.Value {
	if v.Kind() != reflect.Pointer {
		return v
	}
	v.Set(reflect.New(v.Type().Elem()))
	return v.Elem()
}

// appendZero lengthens a list, and returns its new item.
func appendZero(list reflect.Value) reflect.Value {
	list.Grow(1)
	list.SetLen(list.Len() + 1)
	return list.Index(list.Len() - 1)
}

func invalid(field, format string, args ...any) error {
	return sale.Refusal{Code: sale.Invalid, Field: field, Detail: fmt.Sprintf(format, args...)}
}

// within puts the name of what contains a refused field before that field's own.
func within(name string, err error) error {
	if err == nil {
		return nil
	}
	refusal, ok := errors.AsType[sale.Refusal](err)
	if !ok {
		return err
	}
	if refusal.Field != "" && refusal.Field[0] != '[' {
		name += "."
	}
	refusal.Field = name + refusal.Field
	return refusal
}
