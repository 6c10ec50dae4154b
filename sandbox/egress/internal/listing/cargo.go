package listing

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"time"
)

var cratePath = regexp.MustCompile(`^(?:[12]|3/[\w-]|[\w-]{2}/[\w-]{2})/([\w-]+)$`)

func crate(path string) string {
	if match := cratePath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

// filterCrate reads a sparse index, which has a line of JSON for each release.
func filterCrate(r Request) (Page, error) {
	body, _, err := r.Get(http.MethodGet, r.Path, "text/plain")
	if err != nil {
		return Page{}, err
	}
	page, isDated := Page{ContentType: "text/plain"}, false
	for line := range bytes.Lines(bytes.TrimSpace(body)) {
		var release struct {
			Vers    string
			Pubtime time.Time
		}
		if err := json.Unmarshal(line, &release); err != nil {
			return Page{}, err
		}
		isDated = isDated || !release.Pubtime.IsZero()
		if !r.Limit.hides(release.Vers, release.Pubtime) {
			page.Body = append(page.Body, line...)
		}
	}
	if !isDated && r.Limit.Version == "" {
		return Page{}, ErrUndated
	}
	return page, nil
}
