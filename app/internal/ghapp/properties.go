package ghapp

import (
	"bytes"
)

// WithoutProperties renames each custom_properties in GitHub's JSON, so that decoding passes
// over it. go-github takes their values for text, and refuses a whole repository where one
// is a list. The pattern cannot match inside a string, where quotes are escaped.
func WithoutProperties(document []byte) []byte {
	return bytes.ReplaceAll(document, []byte(`"custom_properties":`), []byte(`"unread_properties":`))
}
