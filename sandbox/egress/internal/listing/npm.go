package listing

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"time"

	"github.com/Masterminds/semver/v3"
)

// npmPath also matches NAME/latest, which Corepack reads.
var npmPath = regexp.MustCompile(`^((?:@[\w.~-]+/)?\w[\w.~-]*)(/latest)?$`)

func npmPackage(path string) string {
	if match := npmPath.FindStringSubmatch(path); match != nil {
		return match[1]
	}
	return ""
}

func filterNPM(r Request) (Page, error) {
	name := npmPackage(r.Path)
	// The short form that installers ask for has no times.
	body, _, err := r.Get(http.MethodGet, name, "application/json")
	if err != nil {
		return Page{}, err
	}
	var list struct {
		Name     string                     `json:"name"`
		Tags     map[string]string          `json:"dist-tags"`
		Versions map[string]json.RawMessage `json:"versions"`
		Time     map[string]json.RawMessage `json:"time,omitempty"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return Page{}, err
	}
	if len(list.Time) == 0 && r.Limit.Version == "" {
		return Page{}, ErrUndated
	}
	maps.DeleteFunc(list.Versions, func(version string, _ json.RawMessage) bool {
		var published time.Time
		_ = json.Unmarshal(list.Time[version], &published) // a release with no time is shown
		return r.Limit.hides(version, published)
	})
	latest := list.Tags["latest"]
	maps.DeleteFunc(list.Tags, func(_, version string) bool { return list.Versions[version] == nil })
	if newest := newestUpTo(list.Versions, latest); newest != "" && latest != "" {
		list.Tags["latest"] = newest
	}
	if name == r.Path {
		body, err = json.Marshal(list)
		return Page{"application/json", body}, err
	}
	if body = list.Versions[list.Tags["latest"]]; body == nil {
		return Page{}, fmt.Errorf("%s had no release yet", name)
	}
	return Page{"application/json", body}, nil
}

// newestUpTo stands in for the tag latest, whose past values the registry does not keep.
func newestUpTo(versions map[string]json.RawMessage, latest string) string {
	if versions[latest] != nil {
		return latest
	}
	var newest *semver.Version
	for text := range versions {
		version, err := semver.NewVersion(text)
		if err != nil || version.Prerelease() != "" || (Limit{Version: latest}).isAbove(text) {
			continue
		}
		if newest == nil || version.GreaterThan(newest) {
			newest = version
		}
	}
	if newest == nil {
		return ""
	}
	return newest.Original()
}
