package handlers

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"
)

// gjson recurses once for each level of nesting, so it gets only payloads of a usual size.
const maxTrimmedBytes = 128 << 10

// shape names the members of an object that a struct reads. A nil one reads all of a value.
type shape map[string]shape

func shapeOf(t reflect.Type) shape {
	if t.Kind() != reflect.Struct {
		return nil
	}
	members := shape{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		members[strings.ToLower(cmp.Or(name, field.Name))] = shapeOf(field.Type)
	}
	return members
}

// trim drops the members that are not read. Passing over them took encoding/json a third of intake's time.
func (s shape) trim(payload []byte) []byte {
	if len(payload) > maxTrimmedBytes || !gjson.ValidBytes(payload) {
		return payload
	}
	return s.appendTo(nil, gjson.ParseBytes(payload))
}

func (s shape) appendTo(out []byte, value gjson.Result) []byte {
	if s == nil || !value.IsObject() {
		return append(out, value.Raw...)
	}
	out = append(out, '{')
	separator := ""
	value.ForEach(func(key, member gjson.Result) bool {
		if inner, read := s[strings.ToLower(key.Str)]; read {
			out = inner.appendTo(append(out, separator+key.Raw+":"...), member)
			separator = ","
		}
		return true
	})
	return append(out, '}')
}
