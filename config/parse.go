package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v4"
)

// MaxRepoBytes caps the size of a settings file.
const MaxRepoBytes = 256 << 10

// Error is a mistake in a settings file.
type Error struct {
	// Line and Column count from 1.
	Line, Column int
	Message      string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(node *yaml.Node, format string, args ...any) error {
	return &Error{Line: node.Line, Column: node.Column, Message: fmt.Sprintf(format, args...)}
}

// ParseRepo reads a repository's settings. An empty file gives the defaults.
// Any error is an [*Error].
func ParseRepo(data []byte) (Repo, error) {
	root, err := parseDocument(data)
	if err != nil || root == nil {
		return Repo{}, err
	}
	var repo Repo
	d := decoder{budget: MaxRepoBytes}
	if err := d.decode(root, reflect.ValueOf(&repo).Elem(), "", ""); err != nil {
		return Repo{}, err
	}
	return repo, nil
}

func parseDocument(data []byte) (root *yaml.Node, err error) {
	if len(data) > MaxRepoBytes {
		return nil, &Error{1, 1, fmt.Sprintf("the file is larger than the limit of %d KiB", MaxRepoBytes>>10)}
	}
	defer func() {
		// The library panics on some malformed input.
		if r := recover(); r != nil {
			root, err = nil, &Error{1, 1, fmt.Sprintf("not valid YAML: %v", r)}
		}
	}()
	reader := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var doc yaml.Node
		err := reader.Decode(&doc)
		if located, ok := errors.AsType[*yaml.ParserError](err); ok {
			return nil, &Error{max(1, located.Line), max(1, located.Column), "not valid YAML: " + located.Message}
		}
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, &Error{1, 1, "not valid YAML: " + strings.TrimPrefix(err.Error(), "yaml: ")}
		case len(doc.Content) == 0 || doc.Content[0].Tag == "!!null":
		case root != nil:
			return nil, errorAt(doc.Content[0], "settings must be a single YAML document")
		default:
			root = doc.Content[0]
		}
	}
}

// decoder fills Go values itself, so that every mistake has a line and the setting's own name.
type decoder struct {
	// budget counts down the values left, since aliases can multiply them.
	budget int
}

// decode takes the setting's name as the user wrote it, and its pattern, in
// which a map's key is a star.
func (d *decoder) decode(node *yaml.Node, into reflect.Value, name, pattern string) error {
	if d.budget--; d.budget < 0 {
		return errorAt(node, "the aliases expand to too many values")
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" && !strings.HasSuffix(pattern, "*") {
		return nil
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(node, into.Elem(), name, pattern)
	case reflect.Struct, reflect.Map:
		return d.mapping(node, into, name, pattern)
	case reflect.Slice:
		if node.Kind != yaml.SequenceNode {
			return errorAt(node, "`%s` must be a list", name)
		}
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			if err := d.decode(item, into.Index(i), name, pattern); err != nil {
				return err
			}
		}
		return nil
	default:
		return scalar(node, into, name, constraints[pattern])
	}
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Value, name, pattern string) error {
	if node.Kind != yaml.MappingNode {
		if name == "" {
			return errorAt(node, "settings must be a mapping")
		}
		return errorAt(node, "`%s` must be a mapping", name)
	}
	known := constraints[pattern].keys
	var fields map[string]reflect.StructField
	if into.Kind() == reflect.Struct {
		fields = fieldsOf(into.Type())
		known = slices.Sorted(maps.Keys(fields))
	} else {
		into.Set(reflect.MakeMap(into.Type()))
	}
	seen := map[string]bool{}
	for entry := range slices.Chunk(node.Content, 2) {
		key, value, full := entry[0].Value, entry[1], join(name, entry[0].Value)
		if known != nil && !slices.Contains(known, key) {
			return errorAt(entry[0], "`%s` is not a setting%s", full, suggest(key, known))
		}
		if seen[key] {
			return errorAt(entry[0], "`%s` is given twice", full)
		}
		seen[key] = true
		if fields != nil {
			if err := d.decode(value, into.FieldByIndex(fields[key].Index), full, join(pattern, key)); err != nil {
				return err
			}
			continue
		}
		element := reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(value, element, full, join(pattern, "*")); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), element)
	}
	return nil
}

func scalar(node *yaml.Node, into reflect.Value, name string, c constraint) error {
	whole := into.CanInt() && node.Tag == "!!float"
	if node.Kind != yaml.ScalarNode || whole || node.Decode(into.Addr().Interface()) != nil {
		return errorAt(node, "`%s` must be %s", name, typeNames[jsonType(into.Type())])
	}
	if c.values != nil && !slices.Contains(c.values, node.Value) {
		return errorAt(node, "`%s` is %q, but must be one of %s", name, node.Value, strings.Join(c.values, ", "))
	}
	if c.glob && !doublestar.ValidatePattern(node.Value) {
		return errorAt(node, "`%s` has %q, which is not a valid pattern", name, node.Value)
	}
	if !into.CanInt() && !into.CanFloat() {
		return nil
	}
	switch number := into.Convert(reflect.TypeFor[float64]()).Float(); {
	case c.max > 0 && !(0 <= number && number <= c.max):
		return errorAt(node, "`%s` is %s, but must be from 0 to %v", name, node.Value, c.max)
	case !(0 <= number && number <= math.MaxInt32):
		return errorAt(node, "`%s` is %s, but must be from 0 to %d", name, node.Value, math.MaxInt32)
	}
	return nil
}

var typeNames = map[string]string{"boolean": "true or false", "integer": "a whole number", "number": "a number", "string": "text"}

func jsonType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return "boolean"
	case zero.CanInt():
		return "integer"
	case zero.CanFloat():
		return "number"
	default:
		return "string"
	}
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func join(parent, key string) string { return strings.TrimPrefix(parent+"."+key, ".") }

func suggest(key string, known []string) string {
	key = key[:min(len(key), 100)]
	distance := func(other string) int { return levenshtein.ComputeDistance(strings.ToLower(key), other) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	switch {
	case distance(nearest) <= 2+len(key)/8:
		return fmt.Sprintf("; did you mean `%s`?", nearest)
	case len(known) <= 12:
		return "; the keys here are " + strings.Join(known, ", ")
	default:
		return ""
	}
}
