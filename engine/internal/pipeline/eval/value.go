package eval

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
)

// A value is nil, a bool, a float64, a string, a []any or an *Object.

// Object is a mapping that keeps its order and ignores case in look-ups. A nil
// *Object reads as empty.
type Object struct {
	keys   []string
	values []any
}

// ObjectOf builds an object from alternating keys and values.
func ObjectOf(pairs ...any) *Object {
	o := &Object{}
	for pair := range slices.Chunk(pairs, 2) {
		o.Set(pair[0].(string), pair[1])
	}
	return o
}

// Get returns the value of a key, or nil.
func (o *Object) Get(key string) any {
	value, _ := o.Lookup(key)
	return value
}

// Lookup returns the value of a key and whether it is there. An exact match wins.
func (o *Object) Lookup(key string) (any, bool) {
	if o == nil {
		return nil, false
	}
	i := slices.Index(o.keys, key)
	if i < 0 {
		i = slices.IndexFunc(o.keys, func(k string) bool { return strings.EqualFold(k, key) })
	}
	if i < 0 {
		return nil, false
	}
	return o.values[i], true
}

// Text returns the value of a key as text.
func (o *Object) Text(key string) string { return Text(o.Get(key)) }

// Set adds or replaces a key. Keys that differ in case are kept apart, as
// environment variables must be.
func (o *Object) Set(key string, value any) {
	if i := slices.Index(o.keys, key); i >= 0 {
		o.values[i] = value
		return
	}
	o.keys, o.values = append(o.keys, key), append(o.values, value)
}

// All yields the keys and values in order.
func (o *Object) All(yield func(string, any) bool) {
	for i := range o.Len() {
		if !yield(o.keys[i], o.values[i]) {
			return
		}
	}
}

// Len counts the keys.
func (o *Object) Len() int {
	if o == nil {
		return 0
	}
	return len(o.keys)
}

// With returns a shallow copy of o with the others laid over it in turn.
func (o *Object) With(others ...*Object) *Object {
	merged := &Object{}
	if o != nil {
		merged.keys, merged.values = slices.Clone(o.keys), slices.Clone(o.values)
	}
	for _, other := range others {
		for key, value := range other.All {
			merged.Set(key, value)
		}
	}
	return merged
}

// MarshalJSON writes the keys in order.
func (o *Object) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	enc := json.NewEncoder(out)
	enc.SetEscapeHTML(false)
	for key, value := range o.All {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		if err := enc.Encode(key); err != nil {
			return nil, err
		}
		out.WriteByte(':')
		if err := enc.Encode(value); err != nil {
			return nil, err
		}
	}
	return append(out.Bytes(), '}'), nil
}

// ToJSON writes a value as the toJSON function does.
func ToJSON(value any) (string, error) {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(value)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// FromJSON reads a value, keeping the order of keys.
func FromJSON(text string) (any, error) {
	// Valid also bounds the depth, which the decoder's tokens do not.
	if !json.Valid([]byte(text)) {
		return nil, fmt.Errorf("%.60q is not JSON", text)
	}
	return decode(json.NewDecoder(strings.NewReader(text)))
}

// maxKeys bounds an object from JSON, since keys are found by searching.
const maxKeys = 5000

func decode(dec *json.Decoder) (any, error) {
	token, err := dec.Token()
	if _, nested := token.(json.Delim); err != nil || !nested {
		return token, err
	}
	list, object := []any{}, &Object{}
	for dec.More() {
		item, err := decode(dec)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	if _, err := dec.Token(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if token == json.Delim('[') {
		return list, nil
	}
	if len(list) > 2*maxKeys {
		return nil, fmt.Errorf("an object has more than %d keys", maxKeys)
	}
	for pair := range slices.Chunk(list, 2) {
		object.Set(Text(pair[0]), pair[1])
	}
	return object, nil
}

// Text converts a value to the text that stands in for it in a string.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case bool:
		return strconv.FormatBool(v)
	case float64:
		return formatNumber(v)
	case string:
		return v
	case *Object:
		return "Object"
	default:
		return "Array"
	}
}

// Truthy reports whether a condition with this value holds.
func Truthy(value any) bool {
	switch v := value.(type) {
	case nil:
		return false
	case bool:
		return v
	case float64:
		return v != 0 && !math.IsNaN(v)
	case string:
		return v != ""
	default:
		return true
	}
}

// Number converts a value as comparisons do. What is no number is NaN.
func Number(value any) float64 {
	switch v := value.(type) {
	case nil:
		return 0
	case bool:
		if v {
			return 1
		}
		return 0
	case float64:
		return v
	case string:
		return parseNumber(strings.TrimSpace(v))
	default:
		return math.NaN()
	}
}

var decimal = lazy.Regexp(`^[+-]?(Infinity|(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$`)

func parseNumber(text string) float64 {
	switch {
	case text == "":
		return 0
	case decimal().MatchString(text):
		n, _ := strconv.ParseFloat(text, 64) // one that is out of range is infinite
		return n
	case strings.HasPrefix(text, "0x"), strings.HasPrefix(text, "0o"):
		if n, err := strconv.ParseInt(text, 0, 64); err == nil && !strings.Contains(text, "_") {
			return float64(n)
		}
	}
	return math.NaN()
}

func formatNumber(n float64) string {
	switch {
	case n == 0:
		return "0" // also for -0
	case math.IsInf(n, 1):
		return "Infinity"
	case math.IsInf(n, -1):
		return "-Infinity"
	}
	return strconv.FormatFloat(n, 'G', 15, 64)
}
