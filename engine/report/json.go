package report

import (
	"encoding/json"
	"io"
)

// JSON writes a run, or any other result, as one object on one line.
func JSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
