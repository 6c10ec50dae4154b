package ghapp

import (
	"bytes"
	"io"
	"net/http"
)

// WithoutProperties renames each custom_properties in GitHub's JSON, so that decoding passes
// over it. go-github takes their values for text, and refuses a whole repository where one
// is a list. The pattern cannot match inside a string, where quotes are escaped.
func WithoutProperties(document []byte) []byte {
	return bytes.ReplaceAll(document, []byte(`"custom_properties":`), []byte(`"unread_properties":`))
}

// propertyFilter passes each answer through [WithoutProperties].
type propertyFilter struct{ next http.RoundTripper }

func (f propertyFilter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	filtered := *response
	filtered.Body = io.NopCloser(bytes.NewReader(WithoutProperties(body)))
	return &filtered, nil
}
