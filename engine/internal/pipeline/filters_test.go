package pipeline

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPathFilters(t *testing.T) {
	for _, c := range []struct{ patterns, admitted, refused string }{
		{"*.js", "app.js", "src/app.js app.jsx"},
		{"**.js", "app.js src/js/app.js", "app.json"},
		{"*.jsx?", "page.js page.jsx", "page.jsxx"},
		{"docs/**/*.md", "docs/a.md docs/é/b.md", "a.md"},
		{"**/v[1-2].+txt", "v1.txt a/v2..txt", "v3.txt"},
		{"*.md !README.md README*", "a.md README.md README.doc", "a.txt"},
		{"src/** !src/docs/**", "src/a.go", "src/docs/a.go"},
	} {
		only, except := &Trigger{Paths: strings.Fields(c.patterns)}, &Trigger{PathsIgnore: strings.Fields(c.patterns)}
		for name := range strings.FieldsSeq(c.admitted) {
			assert.True(t, only.AdmitsPath(name), "%s %s", c.patterns, name)
			assert.False(t, except.AdmitsPath(name), "%s %s", c.patterns, name)
		}
		for name := range strings.FieldsSeq(c.refused) {
			assert.False(t, only.AdmitsPath(name), "%s %s", c.patterns, name)
		}
	}
}

func FuzzFilters(f *testing.F) {
	f.Add("src/**/[a-z]+\\*.go", "src/a*.go")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		only, except := &Trigger{Paths: []string{pattern}}, &Trigger{PathsIgnore: []string{pattern}}
		assert.NotEqual(t, only.AdmitsPath(name), except.AdmitsPath(name))
	})
}
