package listing

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// pythonJSON is the form of the simple index that has upload times (PEP 691 and 700).
const pythonJSON = "application/vnd.pypi.simple.v1+json"

var (
	pythonPath        = regexp.MustCompile(`^([\w.-]+)/?$`)
	pythonPunctuation = regexp.MustCompile(`[-_.]+`)
	pythonFileVersion = regexp.MustCompile(`-(\d[^-]*?)(?:-.*\.(?:whl|egg)|\.tar\.\w+|\.zip)$`)
)

func pythonPackage(path string) string {
	if match := pythonPath.FindStringSubmatch(path); match != nil {
		return strings.ToLower(pythonPunctuation.ReplaceAllString(match[1], "-"))
	}
	return ""
}

type pythonFile struct {
	Filename, URL  string
	Hashes         map[string]string
	RequiresPython string    `json:"requires-python"`
	Uploaded       time.Time `json:"upload-time"`
	// Yanked is false, true or a reason.
	Yanked any
}

func (f pythonFile) version() string {
	if match := pythonFileVersion.FindStringSubmatch(f.Filename); match != nil {
		return match[1]
	}
	return ""
}

func filterPython(r Request) (Page, error) {
	body, _, err := r.Get(http.MethodGet, r.Path, pythonJSON+", text/html;q=0.1")
	if err != nil {
		return Page{}, err
	}
	var index struct {
		Meta     json.RawMessage   `json:"meta"`
		Name     string            `json:"name"`
		Versions json.RawMessage   `json:"versions,omitempty"`
		Files    []json.RawMessage `json:"files"`
	}
	if json.Unmarshal(body, &index) != nil {
		return Page{}, ErrUndated // it has only HTML
	}
	all, isDated := index.Files, len(index.Files) == 0
	index.Files = []json.RawMessage{}
	var shown []pythonFile
	for _, entry := range all {
		var file pythonFile
		if err := json.Unmarshal(entry, &file); err != nil {
			return Page{}, err
		}
		isDated = isDated || !file.Uploaded.IsZero()
		if !r.Limit.hides(file.version(), file.Uploaded) {
			index.Files, shown = append(index.Files, entry), append(shown, file)
		}
	}
	if !isDated && r.Limit.Version == "" {
		return Page{}, ErrUndated
	}
	if !strings.Contains(r.Accept, pythonJSON) {
		return Page{"text/html", pythonHTML(shown)}, nil
	}
	body, err = json.Marshal(index)
	return Page{pythonJSON, body}, err
}

// pythonHTML is for clients that are older than the JSON form.
func pythonHTML(files []pythonFile) []byte {
	page := []byte("<!DOCTYPE html>\n<html><body>\n")
	for _, file := range files {
		link := file.URL
		if hash := file.Hashes["sha256"]; hash != "" {
			link += "#sha256=" + hash
		}
		page = fmt.Appendf(page, `<a href="%s"`, html.EscapeString(link))
		if file.RequiresPython != "" {
			page = fmt.Appendf(page, ` data-requires-python="%s"`, html.EscapeString(file.RequiresPython))
		}
		if _, hasReason := file.Yanked.(string); hasReason || file.Yanked == true {
			page = append(page, ` data-yanked=""`...)
		}
		page = fmt.Appendf(page, ">%s</a><br/>\n", html.EscapeString(file.Filename))
	}
	return append(page, "</body></html>\n"...)
}
