package report

import (
	"encoding/json"
	"io"
)

// JSON writes a run, or any other result, as one indented object.
func JSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
