package listing

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

const goListSuffix = "/@v/list"

func goModule(path string) string {
	escaped, isList := strings.CutSuffix(path, goListSuffix)
	name, err := module.UnescapePath(escaped)
	if !isList || err != nil {
		return ""
	}
	return name
}

// filterGo goes by the time of each version's commit, which is all that a module proxy tells.
func filterGo(r Request) (Page, error) {
	body, _, err := r.Get(http.MethodGet, r.Path, "")
	if err != nil {
		return Page{}, err
	}
	versions := strings.Fields(string(body))
	semver.Sort(versions)
	shown, err := shownOf(versions, r.Limit, func(version string) time.Time {
		var info struct{ Time time.Time }
		if body, _, err := r.Get(http.MethodGet, strings.TrimSuffix(r.Path, "list")+version+".info", ""); err == nil {
			_ = json.Unmarshal(body, &info) // it then has no date
		}
		return info.Time
	})
	return Page{"text/plain", []byte(strings.Join(shown, "\n") + "\n")}, err
}
