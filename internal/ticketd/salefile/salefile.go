// Package salefile reads the YAML or JSON file that describes a sale.
package salefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 2 << 20

// A File is a sale's definition and, optionally, its name.
type File struct {
	Name string `json:"name,omitempty"`
	sale.Definition
}

// Read returns a file with its definition normalized. Its errors name the line
// and the field at fault.
func Read(r io.Reader) (File, error) {
	file, lines, err := Decode[File](r)
	if err != nil {
		return File{}, err
	}
	file.Name = strings.TrimSpace(file.Name)
	file.Definition, err = file.Normalize()
	return file, lines.Locate(err)
}

// Decode reads a file of the same syntax into any struct with JSON tags, such
// as one that holds several definitions. It checks only names and types.
func Decode[T any](r io.Reader) (value T, _ Lines, _ error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return value, nil, err
	}
	if len(text) > MaxSize {
		return value, nil, fmt.Errorf("the file may have at most %d MiB", MaxSize>>20)
	}
	text = bytes.ReplaceAll(text, []byte("\u00a0"), []byte(" ")) // as pasted from a web page
	root, err := parse(respellJSON(text))
	if err != nil {
		return value, nil, err
	}
	f := filler{lines: Lines{}}
	err = f.fill(reflect.ValueOf(&value).Elem(), root, "")
	return value, f.lines, f.lines.Locate(err)
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// respellJSON rewrites the escapes that JSON has and YAML lacks, \/ and
// surrogate pairs, and moves nothing to another line.
func respellJSON(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var s string
		_ = json.Unmarshal(quoted, &s) // it is part of valid JSON
		return strconv.AppendQuote(nil, s)
	})
}

// parse reads JSON too, as the YAML that it is.
func parse(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a file describes one sale, but a second document begins here", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError names the common causes for which the library has only a riddle.
func syntaxError(text []byte, err error) error {
	isJSON := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	for i, line := range strings.Split(string(text), "\n") {
		switch content := strings.TrimSpace(line); {
		case strings.HasPrefix(content, "```"):
			return fmt.Errorf("line %d: remove the ``` lines around the sale", i+1)
		case strings.HasPrefix(content, "//"):
			return fmt.Errorf("line %d: a comment begins with #, not //", i+1)
		case !isJSON && content != "" && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Errorf("line %d: YAML is indented with spaces, not tabs", i+1)
		}
	}
	return fmt.Errorf("not valid YAML or JSON: %s", strings.TrimPrefix(err.Error(), "yaml: "))
}
