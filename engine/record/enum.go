package record

import (
	"fmt"
	"slices"
)

// Verdicts, conclusions and outcomes are numbers so that the zero value of each
// is "inconclusive": a result that nobody set claims nothing.

func enumName[T ~int](names []string, value T) string {
	if value < 0 || int(value) >= len(names) {
		return names[0]
	}
	return names[value]
}

func parseEnum[T ~int](names []string, text []byte, value *T) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of %v", text, names)
	}
	*value = T(i)
	return nil
}
