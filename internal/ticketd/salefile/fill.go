package salefile

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// maxValues is about twice what the largest sale has. With MaxSize, it bounds a
// file as its aliases expand it, since they can multiply a small one into a huge one.
const maxValues = 50_000

// A filler copies YAML nodes into Go values by their JSON names. The YAML
// library's own decoding would read "010" as 8 and "1.5" as 1, and would not
// say on what line each field was.
type filler struct {
	lines        Lines
	values, size int // so far, with every use of an alias counted
}

// Lines has the line of each field in a file, by a name such as "classes[0].stock".
type Lines map[string]int

// Locate puts before a sale.Refusal the line of its field or, if the file lacks
// that, of what should contain it. It returns any other error as it is.
func (l Lines) Locate(err error) error {
	refusal, ok := errors.AsType[sale.Refusal](err)
	if !ok {
		return err
	}
	field := refusal.Field
	for field != "" && l[field] == 0 {
		field = field[:max(strings.LastIndexAny(field, ".["), 0)]
	}
	return fmt.Errorf("line %d: %w", l[field], err)
}

// expand returns what a node stands for, and counts it against the limits.
func (f *filler) expand(node *yaml.Node, field string) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if f.size += len(node.Value); f.size > MaxSize {
		return nil, wrong(field, "with its aliases written out, the file has more than %d MiB", MaxSize>>20)
	}
	return node, nil
}

func wrong(field, format string, args ...any) error {
	return sale.Refusal{Code: sale.Invalid, Field: field, Detail: fmt.Sprintf(format, args...)}
}

// numberSign finds the end of a bare value such as Symphony #9.
var numberSign = regexp.MustCompile(`^#\d`)

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func (f *filler) fill(v reflect.Value, node *yaml.Node, field string) error {
	f.lines[field] = node.Line
	if f.values++; f.values > maxValues {
		return wrong(field, "the file has more than %d values", maxValues)
	}
	node, err := f.expand(node, field)
	switch {
	case err != nil:
		return err
	case isNull(node):
		return nil
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return f.fill(v.Elem(), node, field)
	case v.Kind() == reflect.Struct:
		return f.fillStruct(v, node, field)
	case v.Kind() == reflect.Slice:
		return f.fillSlice(v, node, field)
	case v.Kind() == reflect.Map:
		return f.fillMap(v, node, field)
	case node.Kind != yaml.ScalarNode:
		return wrong(field, "must be a single value, not a list or a mapping")
	case v.Kind() == reflect.String && node.Style == 0 && numberSign.MatchString(node.LineComment):
		return wrong(field, "YAML takes %.40q for a comment; put the whole value in quotes, or a space after the #", node.LineComment)
	case v.Kind() == reflect.Int:
		return fillInt(v, node.Value, field)
	case v.Kind() == reflect.Bool:
		return fillBool(v, node.Value, field)
	}
	v.SetString(node.Value)
	return nil
}

func (f *filler) fillSlice(v reflect.Value, node *yaml.Node, field string) error {
	if node.Kind != yaml.SequenceNode {
		return wrong(field, "must be a list")
	}
	if len(node.Content) > maxValues {
		return wrong(field, "the file has more than %d values", maxValues)
	}
	v.Set(reflect.MakeSlice(v.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		if err := f.fill(v.Index(i), item, fmt.Sprintf("%s[%d]", field, i)); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) fillStruct(v reflect.Value, node *yaml.Node, field string) error {
	names, indexes := members(v.Type())
	if node.Kind != yaml.MappingNode {
		return wrong(field, "expected a mapping with the keys %s", strings.Join(names, ", "))
	}
	seen := make([]bool, len(names))
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := f.expand(pair[0], field)
		if err != nil {
			return err
		}
		folded := foldKey(key.Value)
		i := slices.IndexFunc(names, func(name string) bool { return strings.ReplaceAll(name, "_", "") == folded })
		if i < 0 {
			f.lines[field] = key.Line
			return wrong(field, "unknown key %.40q; the keys here are %s", key.Value, strings.Join(names, ", "))
		}
		member := strings.TrimPrefix(field+"."+names[i], ".")
		if seen[i] {
			f.lines[member] = key.Line
			return wrong(member, "is given twice")
		}
		seen[i] = true
		if err := f.fill(v.FieldByIndex(indexes[i]), pair[1], member); err != nil {
			return err
		}
	}
	return nil
}

// fillMap takes keys as they are written. The field of a value is "field[key]".
func (f *filler) fillMap(v reflect.Value, node *yaml.Node, field string) error {
	if node.Kind != yaml.MappingNode {
		return wrong(field, "must be a mapping")
	}
	v.Set(reflect.MakeMap(v.Type()))
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := f.expand(pair[0], field)
		if err != nil {
			return err
		}
		if f.lines[field] = key.Line; len(key.Value) > sale.MaxText {
			return wrong(field, "a key has at most %d bytes", sale.MaxText)
		}
		name, item := reflect.ValueOf(key.Value), reflect.New(v.Type().Elem()).Elem()
		if v.MapIndex(name).IsValid() {
			return wrong(field, "%q is given twice", key.Value)
		}
		if err := f.fill(item, pair[1], field+"["+key.Value+"]"); err != nil {
			return err
		}
		v.SetMapIndex(name, item)
	}
	return nil
}

func members(t reflect.Type) (names []string, indexes [][]int) {
	for _, member := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
			names, indexes = append(names, name), append(indexes, member.Index)
		}
	}
	return names, indexes
}

// foldKey makes max_per_buyer, maxPerBuyer and "Max per buyer" one key.
func foldKey(key string) string {
	return strings.ToLower(strings.Join(strings.FieldsFunc(key, func(r rune) bool { return r == '_' || r == '-' || r == ' ' }), ""))
}

func fillBool(v reflect.Value, text, field string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		v.SetBool(true)
	case "false", "no", "off":
		v.SetBool(false)
	default:
		return wrong(field, "%.40q is not true or false", text)
	}
	return nil
}

// A count has no fraction, so a separator before three digits groups thousands.
// After a point, three zeros could be either, and are refused.
var wholeNumber = regexp.MustCompile(`^(-?\d+|\d{1,3}(?:[,_ '\x{a0}\x{202f}]\d{3})+)(?:\.00?)?$`)

func fillInt(v reflect.Value, text, field string) error {
	if match := wholeNumber.FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		digits := strings.FieldsFunc(match[1], func(r rune) bool { return r != '-' && (r < '0' || r > '9') })
		if n, err := strconv.Atoi(strings.Join(digits, "")); err == nil {
			v.SetInt(int64(n))
			return nil
		}
	}
	return wrong(field, "%.40q is not a whole number such as 1200", text)
}
