package listing

import (
	"crypto/md5"
	"crypto/sha1"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"
)

var mavenPath = regexp.MustCompile(`^(.+)/([^/]+)/maven-metadata\.xml(\.sha1|\.md5)?$`)

func mavenArtifact(path string) string {
	if match := mavenPath.FindStringSubmatch(path); match != nil {
		return strings.ReplaceAll(match[1], "/", ".") + ":" + match[2]
	}
	return ""
}

type mavenMetadata struct {
	XMLName  xml.Name `xml:"metadata"`
	Group    string   `xml:"groupId"`
	Artifact string   `xml:"artifactId"`
	Latest   string   `xml:"versioning>latest,omitempty"`
	Release  string   `xml:"versioning>release,omitempty"`
	Versions []string `xml:"versioning>versions>version"`
	Updated  string   `xml:"versioning>lastUpdated,omitempty"`
}

// filterMaven dates a version by its POM's Last-Modified. It also answers for the list's checksums, which must match.
func filterMaven(r Request) (Page, error) {
	folder := path.Dir(r.Path)
	body, _, err := r.Get(http.MethodGet, folder+"/maven-metadata.xml", "")
	if err != nil {
		return Page{}, err
	}
	var list mavenMetadata
	if err := xml.Unmarshal(body, &list); err != nil || len(list.Versions) == 0 {
		return Page{}, errors.New("it lists no versions") // but plugins, or the builds of a snapshot
	}
	list.Versions, err = shownOf(list.Versions, r.Limit, func(version string) time.Time {
		_, header, _ := r.Get(http.MethodHead, fmt.Sprintf("%s/%s/%s-%[2]s.pom", folder, version, list.Artifact), "")
		modified, _ := http.ParseTime(header.Get("Last-Modified")) // zero when there is none
		return modified
	})
	// A mirror may give the day on which it fetched each file, which would hide them all.
	if err != nil || len(list.Versions) == 0 {
		return Page{}, ErrUndated
	}
	list.Latest = list.Versions[len(list.Versions)-1]
	list.Release = list.Latest
	body, err = xml.Marshal(list)
	switch path.Ext(r.Path) {
	case ".sha1":
		return Page{"text/plain", fmt.Appendf(nil, "%x", sha1.Sum(body))}, err
	case ".md5":
		return Page{"text/plain", fmt.Appendf(nil, "%x", md5.Sum(body))}, err
	}
	return Page{"text/xml", body}, err
}
