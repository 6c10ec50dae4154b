package registry

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"

	"golang.org/x/net/html"
)

// DownloadsPage returns the page on which a registry says where its files are,
// or nil if they are on its own host. The page is never one that a job chose:
// Cargo's is the registry's own, and Python's is that of pip itself.
func (r Registry) DownloadsPage() *url.URL {
	switch r.Kind {
	case Cargo:
		return r.URL.JoinPath("config.json")
	case PyPI:
		return r.URL.JoinPath("pip/")
	}
	return nil
}

// Downloads returns the place that the content of [Registry.DownloadsPage] names.
func (r Registry) Downloads(page []byte) (Registry, bool) {
	var address string
	if r.Kind == Cargo {
		var config struct{ DL string }
		_ = json.Unmarshal(page, &config) // an empty address is refused below
		address, _, _ = strings.Cut(config.DL, "{")
	} else {
		address = firstWheel(page)
	}
	u, err := url.Parse(address)
	if err != nil || !isWebAddress(u) {
		return Registry{}, false
	}
	return Registry{Kind: r.Kind, URL: &url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/"}}, true
}

// firstWheel passes over other links, since old indexes list home pages too.
func firstWheel(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		for _, attr := range tokens.Token().Attr {
			if u, err := url.Parse(attr.Val); attr.Key == "href" && err == nil && strings.HasSuffix(u.Path, ".whl") {
				return attr.Val
			}
		}
	}
	return ""
}
