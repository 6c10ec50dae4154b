package runner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

// maxLegs is GitHub's limit on the jobs that one matrix makes.
const maxLegs = 256

// A combination is one leg's values. Its label holds those that GitHub puts in the job's name.
type combination struct {
	values *eval.Object
	label  string
}

// combinations expands a matrix: the product of its axes, less exclude, plus include.
func combinations(matrix *eval.Object) ([]combination, error) {
	product, err := productOf(matrix)
	if err != nil {
		return nil, err
	}
	for _, excluded := range objectsIn(matrix.Get("exclude")) {
		product = slices.DeleteFunc(product, func(values *eval.Object) bool { return covers(values, excluded) })
	}
	var legs []combination
	for _, values := range product {
		legs = append(legs, combination{values, labelOf(values)})
	}
	for _, included := range objectsIn(matrix.Get("include")) {
		extended := false
		for i, original := range product {
			if agrees(original, included) {
				legs[i].values, extended = legs[i].values.With(included, original), true
			}
		}
		if !extended {
			legs = append(legs, combination{included, labelOf(axesFirst(included, matrix))})
		}
	}
	switch {
	case len(legs) == 0:
		return nil, errors.New("the matrix has no combination")
	case len(legs) > maxLegs:
		return nil, fmt.Errorf("the matrix has %d combinations, and GitHub allows %d", len(legs), maxLegs)
	}
	return legs, nil
}

// axesFirst orders an included leg's values as GitHub does in its name: those of the matrix's axes, then the others.
func axesFirst(included, matrix *eval.Object) *eval.Object {
	ordered := &eval.Object{}
	for key, value := range included.All {
		if _, isAxis := matrix.Lookup(key); isAxis {
			ordered.Set(key, value)
		}
	}
	return ordered.With(included)
}

func productOf(matrix *eval.Object) ([]*eval.Object, error) {
	var product []*eval.Object
	for axis, value := range matrix.All {
		if axis == "include" || axis == "exclude" {
			continue
		}
		values, _ := value.([]any)
		if len(values) == 0 {
			return nil, fmt.Errorf("the matrix's %q is not a list of values", axis)
		}
		if product == nil {
			product = []*eval.Object{{}}
		}
		// Exclusions may bring a larger product under the limit, but not a boundless one.
		if len(product)*len(values) > 64*maxLegs {
			return nil, fmt.Errorf("the matrix has more than the %d combinations that GitHub allows", maxLegs)
		}
		var next []*eval.Object
		for _, partial := range product {
			for _, value := range values {
				next = append(next, partial.With(eval.ObjectOf(axis, value)))
			}
		}
		product = next
	}
	return product, nil
}

func objectsIn(value any) []*eval.Object {
	var objects []*eval.Object
	list, _ := value.([]any)
	for _, item := range list {
		if object, ok := item.(*eval.Object); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// covers reports whether a value holds all that a pattern names.
func covers(value, pattern any) bool {
	switch wanted := pattern.(type) {
	case *eval.Object:
		object, ok := value.(*eval.Object)
		for key, part := range wanted.All {
			ok = ok && covers(object.Get(key), part)
		}
		return ok
	case []any:
		list, _ := value.([]any)
		return slices.EqualFunc(list, wanted, covers)
	default:
		return (value == nil) == (pattern == nil) && eval.Equal(value, pattern)
	}
}

// agrees reports whether an include entry would leave a combination's own values as they are.
func agrees(original, included *eval.Object) bool {
	for key, wanted := range included.All {
		if value, isAxis := original.Lookup(key); isAxis && !covers(value, wanted) {
			return false
		}
	}
	return true
}

func labelOf(value any) string { return strings.Join(leaves(value), ", ") }

func leaves(value any) []string {
	var texts []string
	switch v := value.(type) {
	case *eval.Object:
		for _, item := range v.All {
			texts = append(texts, leaves(item)...)
		}
	case []any:
		for _, item := range v {
			texts = append(texts, leaves(item)...)
		}
	default:
		if text := eval.Text(v); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
