package listing

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/egress/internal/registry"
)

var newYear = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// Each package has the release 1.0.0 from 2023, and 2.0.0 from 2024.
var pages = map[string]string{
	"oar/": `{"meta": {"api-version": "1.1"}, "name": "oar", "files": [
		{"filename": "oar-1.0.0.tar.gz", "url": "a", "hashes": {"sha256": "ab"}, "requires-python": ">=3.8", "upload-time": "2023-05-01T10:00:00.5Z"},
		{"filename": "oar-2.0.0-py3-none-any.whl", "url": "b", "yanked": "broken", "upload-time": "2024-05-01T10:00:00Z"}]}`,
	"html/": `<a href="a">html-1.0.0.tar.gz</a>`,
	"@boat/oar": `{"name": "@boat/oar", "dist-tags": {"latest": "2.0.0", "next": "2.0.0"}, "versions": {"1.0.0": {"version": "1.0.0"}, "2.0.0": {"version": "2.0.0"}},
		"time": {"1.0.0": "2023-05-01T10:00:00Z", "2.0.0": "2024-05-01T10:00:00Z"}}`,
	"3/o/oar":                         `{"vers": "1.0.0", "pubtime": "2023-05-01T10:00:00Z"}` + "\n" + `{"vers": "2.0.0", "pubtime": "2024-05-01T10:00:00Z"}`,
	"3/o/old":                         `{"vers": "1.0.0"}`,
	"example.com/!oar/@v/list":        "v2.0.0\nv1.0.0\n",
	"example.com/!oar/@v/v1.0.0.info": `{"Time": "2023-05-01T10:00:00Z"}`,
	"example.com/!oar/@v/v2.0.0.info": `{"Time": "2024-05-01T10:00:00Z"}`,
	"org/boat/oar/maven-metadata.xml": `<metadata><groupId>org.boat</groupId><artifactId>oar</artifactId><versioning><release>2.0.0</release>
		<versions><version>1.0.0</version><version>2.0.0</version></versions></versioning></metadata>`,
	"org/boat/oar/1.0.0/oar-1.0.0.pom": "Mon, 01 May 2023 10:00:00 GMT",
	"org/boat/oar/2.0.0/oar-2.0.0.pom": "Wed, 01 May 2024 10:00:00 GMT",
}

func get(_, path, _ string) ([]byte, http.Header, error) {
	if page, found := pages[path]; found {
		return []byte(page), http.Header{"Last-Modified": {page}}, nil
	}
	return nil, nil, errors.New("404")
}

func TestLaterReleasesAreHidden(t *testing.T) {
	for _, c := range []struct {
		kind                     registry.Kind
		path, accept, name, want string
	}{
		{registry.PyPI, "oar/", pythonJSON, "oar", `"filename":"oar-1.0.0.tar.gz"`},
		{registry.PyPI, "oar/", "text/html", "oar", `<a href="a#sha256=ab" data-requires-python="&gt;=3.8">oar-1.0.0.tar.gz</a>`},
		{registry.NPM, "@boat/oar", "", "@boat/oar", `"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"version":"1.0.0"}}`},
		{registry.NPM, "@boat/oar/latest", "", "@boat/oar", `"1.0.0"`},
		{registry.Cargo, "3/o/oar", "", "oar", `"1.0.0"`},
		{registry.Go, "example.com/!oar/@v/list", "", "example.com/Oar", "v1.0.0"},
		{registry.Maven, "org/boat/oar/maven-metadata.xml", "", "org.boat:oar", "<release>1.0.0</release>"},
	} {
		format := Formats[c.kind]
		assert.Equal(t, c.name, format.Package(c.path))
		for _, limit := range []Limit{{Time: newYear}, {Version: "1.0.0"}} {
			page, err := format.Filter(Request{Path: c.path, Accept: c.accept, Limit: limit, Get: get})
			require.NoError(t, err, c.path)
			assert.Contains(t, string(page.Body), c.want)
			assert.NotRegexp(t, `2\.0\.0(?:[^"]|"[^:]|":\{)`, string(page.Body))
		}
	}
}

func TestFilesAreNoLists(t *testing.T) {
	for kind, path := range map[registry.Kind]string{
		registry.PyPI: "oar/oar-1.0.0.tar.gz", registry.NPM: "oar/-/oar-1.0.0.tgz", registry.Cargo: "config.json",
		registry.Go: "example.com/oar/@v/v1.0.0.zip", registry.Maven: "org/boat/oar/1.0.0/oar-1.0.0.pom",
	} {
		assert.Empty(t, Formats[kind].Package(path))
	}
}

func TestARegistryWithNoDatesSaysSo(t *testing.T) {
	for kind, path := range map[registry.Kind]string{registry.PyPI: "html/", registry.Cargo: "3/o/old"} {
		_, err := Formats[kind].Filter(Request{Path: path, Limit: Limit{Time: newYear}, Get: get})
		assert.ErrorIs(t, err, ErrUndated)
	}
}

func TestMavensChecksumFitsTheFilteredList(t *testing.T) {
	const list = "org/boat/oar/maven-metadata.xml"
	page, err := filterMaven(Request{Path: list, Limit: Limit{Time: newYear}, Get: get})
	require.NoError(t, err)
	sum, err := filterMaven(Request{Path: list + ".sha1", Limit: Limit{Time: newYear}, Get: get})
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x", sha1.Sum(page.Body)), string(sum.Body))
}

func FuzzFilter(f *testing.F) {
	for _, page := range pages {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page string) {
		always := func(_, _, _ string) ([]byte, http.Header, error) { return []byte(page), http.Header{}, nil }
		for _, format := range Formats {
			if filtered, err := format.Filter(Request{Path: "oar", Limit: Limit{Time: newYear}, Get: always}); err == nil {
				assert.NotEmpty(t, filtered.ContentType)
			}
		}
	})
}
