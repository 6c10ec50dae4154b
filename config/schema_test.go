package config

import (
	"encoding/json"
	"reflect"
)

// RepoSchema returns the JSON Schema of a repository's settings file.
func RepoSchema() ([]byte, error) {
	schema := schemaOf(reflect.TypeFor[Repo](), "")
	schema["$schema"], schema["title"] = "http://json-schema.org/draft-07/schema#", "Pipeproof's repository settings"
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}

func schemaOf(t reflect.Type, pattern string) map[string]any {
	c := constraints[pattern]
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), pattern)
	case reflect.Slice:
		return map[string]any{"type": "array", "items": schemaOf(t.Elem(), pattern)}
	case reflect.Struct:
		properties := map[string]any{}
		for key, field := range fieldsOf(t) {
			properties[key] = schemaOf(field.Type, join(pattern, key))
		}
		return map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	case reflect.Map:
		schema := map[string]any{"type": "object", "additionalProperties": schemaOf(t.Elem(), join(pattern, "*"))}
		if c.keys != nil {
			schema["propertyNames"] = map[string]any{"enum": c.keys}
		}
		return schema
	}
	schema := map[string]any{"type": jsonType(t)}
	if kind := jsonType(t); kind == "integer" || kind == "number" {
		schema["minimum"] = 0
	}
	if c.max > 0 {
		schema["maximum"] = c.max
	}
	if c.values != nil {
		schema["enum"] = c.values
	}
	return schema
}
