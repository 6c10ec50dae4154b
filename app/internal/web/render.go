package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	liveRefresh = time.Second
	calmRefresh = 5 * time.Second
)

//go:embed templates static
var files embed.FS

// screen is the data of one page.
type screen interface{ Title() string }

// refresher is a screen that keeps itself up to date, unless it returns 0.
type refresher interface{ refreshEvery() time.Duration }

// witness is a screen that may show that what a notice announces came to nothing.
type witness interface{ belies(done string) bool }

// frame is what every template is given.
type frame struct {
	Data    screen
	Page    string
	Viewer  viewer
	CSRF    string
	Problem string
	Notice  string
	// RefreshMillis is 0 for a page that stays as it is.
	RefreshMillis int64
	// Root is the server's public address, if known.
	Root, GitHub, Assets string

	call *call
}

// notices are what ?done= may say. They are fixed, so that a link cannot put words in the page.
var notices = map[string]string{
	"saved":       "Saved. The next run uses it.",
	"badge":       "The badge's visibility has changed.",
	"revoked":     "The token no longer works.",
	"redelivered": "GitHub was asked to send them again.",
	"address":     "The address has changed, here and for GitHub's webhooks.",
	"withdrawn":   "Nothing was changed, as GitHub no longer accepts your sign-in. Sign in again.",
	"approved":    "Approved.",
	"rejected":    "Rejected. The patch will not be offered again from the cache.",
	"merged":      "Merged in your name.",
	"closed":      "Closed in your name.",
}

// Typed returns a field of the form that was just refused, or else the fallback.
func (f frame) Typed(name, fallback string) string {
	if f.Problem != "" && f.call.PostForm.Has(name) {
		return f.call.PostForm.Get(name)
	}
	return fallback
}

// Query returns a parameter of the page's address.
func (f frame) Query(name string) string { return f.call.query(name) }

// With returns the page's address with parameters changed. An empty value removes one.
func (f frame) With(pairs ...string) string {
	query := f.call.URL.Query()
	query.Del("done")
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: f.call.URL.Path, RawQuery: query.Encode()}).String()
}

// Origin is the address to put in what people copy.
func (f frame) Origin() string { return cmp.Or(f.Root, f.call.origin()) }

// pages holds one template for each file of templates/pages, parsed on its first use.
var pages sync.Map

func pageTemplate(name string) (*template.Template, error) {
	parse, _ := pages.LoadOrStore(name, sync.OnceValues(func() (*template.Template, error) {
		return template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/*.html", "templates/pages/"+name+".html")
	}))
	return parse.(func() (*template.Template, error))()
}

// render sends nothing unless the whole page could be made.
func (c *call) render(name string, data screen, p problem) error {
	t, err := pageTemplate(name)
	if err != nil {
		return err
	}
	f := frame{
		Data: data, Page: name, Viewer: c.viewer, CSRF: c.formToken(), Problem: p.message, Notice: notices[c.query("done")],
		Root: c.server.Vault.URL(), GitHub: c.server.GitHub.Settings().WebURL, Assets: assetVersion(), call: c,
	}
	if live, ok := data.(refresher); ok && c.Method == http.MethodGet {
		f.RefreshMillis = live.refreshEvery().Milliseconds()
	}
	if w, ok := data.(witness); ok && w.belies(c.query("done")) {
		f.Notice = ""
	}
	var out bytes.Buffer
	if err := t.Execute(&out, f); err != nil {
		return err
	}
	c.send(p.status, "text/html; charset=utf-8", out.Bytes())
	return nil
}

// assetVersion changes with any static file, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	var all strings.Builder
	names, _ := fs.Glob(files, "static/*")
	for _, name := range names {
		data, _ := files.ReadFile(name) // it was just listed
		all.Write(data)
	}
	return digest(all.String())[:12]
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
}
