// Package threat reads OWASP Threat Dragon models, and judges their threats by what a run saw.
package threat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Models past these limits are refused.
const (
	MaxBytes   = 16 << 20
	maxThreats = 10_000
	maxValues  = 1_000_000
)

// Threat is one threat of a model.
type Threat struct {
	record.Threat
	topics []*topic
}

// Import reads the threats of a model in version 1 or 2 of the format, in the order in which they are written.
func Import(data []byte) ([]Threat, error) {
	model, err := decode(data)
	if err != nil {
		return nil, err
	}
	diagrams, ok := dig(model, "detail", "diagrams").([]any)
	if !ok {
		return nil, errors.New("it has no list at detail.diagrams, so it is not from Threat Dragon")
	}
	threats := []Threat{}
	for d, diagram := range diagrams {
		cells, err := objects(diagram, []any{"cells"}, []any{"diagramJson", "cells"})
		if err != nil {
			return nil, fmt.Errorf("diagram %d: %w", d+1, err)
		}
		for c, cell := range cells {
			listed, err := objects(cell, []any{"data", "threats"}, []any{"threats"})
			if err != nil {
				return nil, fmt.Errorf("diagram %d, cell %d: %w", d+1, c+1, err)
			}
			if len(threats)+len(listed) > maxThreats {
				return nil, fmt.Errorf("it has more than the limit of %d threats", maxThreats)
			}
			for _, item := range listed {
				threats = append(threats, read(diagram, cell, item))
			}
		}
	}
	return threats, nil
}

func decode(data []byte) (model any, err error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	}
	file, err := pipeline.Decode("", data)
	if err != nil {
		return nil, errors.New(pipeline.AsError("", err).Reason)
	}
	if strings.TrimSpace(file.Text) == "" {
		return nil, errors.New("it is empty")
	}
	data = []byte(file.Text)
	if bounded.CountJSON(data).Values > maxValues {
		return nil, fmt.Errorf("it has more than the limit of %d values", maxValues)
	}
	err = json.Unmarshal(data, &model)
	if mistake, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON: %w", file.PosOf(max(0, int(mistake.Offset)-1)).Line, err)
	}
	return model, err
}

func read(diagram, cell, item any) Threat {
	t := Threat{Threat: record.Threat{
		Title: cmp.Or(text(item, "title"), "(untitled)"), Diagram: text(diagram, "title"),
		Element: cmp.Or(text(cell, "data", "name"), text(cell, "attrs", "text", "text"), text(cell, "labels", 0, "attrs", "text", "text")),
		Type:    text(item, "type"), Severity: text(item, "severity"), Status: text(item, "status"),
	}}
	t.topics = topicsOf(t.Title+". "+text(item, "description"), t.Element)
	for _, topic := range t.topics {
		t.Kinds, t.Rules = append(t.Kinds, topic.kinds...), append(t.Rules, topic.rules...)
	}
	return t
}

// objects returns the list of objects at the first of the paths that is there. An empty diagram has no cells, and most cells no threats.
func objects(owner any, paths ...[]any) ([]any, error) {
	if _, ok := owner.(map[string]any); !ok {
		return nil, errors.New("it is not an object")
	}
	for _, path := range paths {
		value := dig(owner, path...)
		if value == nil {
			continue
		}
		list, ok := value.([]any)
		for _, item := range list {
			_, isObject := item.(map[string]any)
			ok = ok && isObject
		}
		if !ok {
			return nil, fmt.Errorf("%q is not a list of objects", path[len(path)-1])
		}
		return list, nil
	}
	return nil, nil
}

// dig follows keys and indexes, and returns nil where the path ends early.
func dig(value any, path ...any) any {
	for _, step := range path {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if key, ok := step.(string); ok {
			value = object[key]
		} else if i, _ := step.(int); i < len(list) {
			value = list[i]
		} else {
			return nil
		}
	}
	return value
}

// text returns a scalar on one line. It is cut short, since every threat repeats the names of its element and its diagram.
func text(owner any, path ...any) string {
	switch value := dig(owner, path...).(type) {
	case string:
		return strings.Join(strings.Fields(strings.ToValidUTF8(value[:min(len(value), maxReadBytes)], "")), " ")
	case float64, bool:
		return fmt.Sprint(value)
	default:
		return ""
	}
}
