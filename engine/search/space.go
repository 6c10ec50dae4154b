package search

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/verify"
)

// maxFile caps a file that a worker may read or write.
const maxFile = 1 << 20

// Editable is a part of a task that workers may change.
type Editable struct {
	// Path is a file, a folder, or a pattern such as src/*.py. A pattern with no slash
	// matches in every folder. Tests, their set-up, scripts and manifests stay frozen unless they are named in full.
	Path string `json:"path"`
	// Region limits it to what lies between the file's comment lines
	// "pipeproof:begin REGION" and "pipeproof:end".
	Region string `json:"region,omitempty"`
}

// Select returns what names mean for a task's file or folder. Each is a region in
// it, or else a path below it. With no names, all its regions are editable.
func Select(files fs.FS, target string, names ...string) ([]Editable, error) {
	info, err := fs.Stat(files, target)
	if err != nil {
		return nil, err
	}
	var regions, chosen []Editable
	var known []string
	err = walkText(files, target, func(name, text string) error {
		parts, err := splitRegions(text)
		if err != nil && !info.IsDir() {
			return fmt.Errorf("%s:%w", name, err)
		}
		for _, part := range parts {
			if part.region != "" {
				regions, known = append(regions, Editable{name, part.region}), append(known, part.region)
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(names) == 0 && len(regions) == 0:
		return nil, fmt.Errorf("%s has no region between comment lines `pipeproof:begin NAME` and `pipeproof:end`, and nothing was named as editable", target)
	case len(names) == 0:
		return regions, nil
	}
	for _, name := range names {
		below := path.Join(target, name)
		switch _, missing := fs.Stat(files, below); {
		case slices.Contains(known, name):
			chosen = append(chosen, slices.DeleteFunc(slices.Clone(regions), func(e Editable) bool { return e.Region != name })...)
		case !info.IsDir() && (name == "." || path.Base(name) == path.Base(target)):
			chosen = append(chosen, Editable{Path: target})
		case info.IsDir() && (missing == nil || strings.ContainsAny(name, "*?[./")):
			chosen = append(chosen, Editable{Path: below})
		case len(known) == 0:
			return nil, fmt.Errorf("%s has no region %q: put it between comment lines `pipeproof:begin %s` and `pipeproof:end`", target, name, name)
		default:
			return nil, fmt.Errorf("%s has no region %q; its regions are: %s", target, name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// walkText visits the text files at or below a name.
func walkText(files fs.FS, root string, visit func(name, text string) error) error {
	return fs.WalkDir(files, root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		text, err := readText(files, name)
		if err == nil {
			return visit(name, text)
		} else if name == root {
			return err
		}
		return nil
	})
}

func readText(files fs.FS, name string) (string, error) {
	info, err := fs.Lstat(files, name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxFile:
		return "", fmt.Errorf("%s is larger than %d MiB", name, maxFile>>20)
	}
	data, err := fs.ReadFile(files, name)
	if err == nil && !isText(string(data)) {
		err = fmt.Errorf("%s is not UTF-8 text", name)
	}
	return string(data), err
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// space is a task's files, and the rules for changing them.
type space struct {
	files    fs.FS
	editable []Editable
	// regions lists the editable regions of each file that has some.
	regions map[string][]string
}

// A draft holds the whole text of each file that differs from the task's.
type draft map[string]string

func newSpace(files fs.FS, editable []Editable) (*space, error) {
	if len(editable) == 0 {
		return nil, errors.New("nothing in the task is editable")
	}
	s := &space{files: files, editable: editable, regions: map[string][]string{}}
	for _, e := range editable {
		if _, err := path.Match(e.Path, ""); err != nil || !fs.ValidPath(e.Path) {
			return nil, fmt.Errorf("%q is not a path or a pattern inside the task", e.Path)
		} else if e.Region == "" {
			continue
		}
		text, err := readText(files, e.Path)
		if err != nil {
			return nil, err
		}
		parts, err := splitRegions(text)
		if err != nil {
			return nil, fmt.Errorf("%s:%w", e.Path, err)
		} else if !slices.ContainsFunc(parts, func(p part) bool { return p.region == e.Region }) {
			return nil, fmt.Errorf("%s has no region %q", e.Path, e.Region)
		}
		if !slices.Contains(s.regions[e.Path], e.Region) {
			s.regions[e.Path] = append(s.regions[e.Path], e.Region)
		}
	}
	return s, nil
}

func (s *space) read(d draft, name string) (string, error) {
	if text, changed := d[name]; changed {
		return text, nil
	} else if !fs.ValidPath(name) || slices.Contains(strings.Split(name, "/"), ".git") {
		return "", gateway.Denied(name + " is outside the task")
	}
	// A file system may follow a link on the way to a file.
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := fs.Lstat(s.files, dir); err == nil && !info.IsDir() {
			return "", fmt.Errorf("%s is not a folder", dir)
		}
	}
	return readText(s.files, name)
}

// allowsWhole reports whether every byte of a file may change.
func (s *space) allowsWhole(name string) bool {
	return slices.ContainsFunc(s.editable, func(e Editable) bool {
		switch {
		case e.Region != "":
			return false
		case e.Path == name:
			return true
		case !e.covers(name) || verify.IsTest(name) || verify.IsSetup(name):
			return false
		}
		// A pattern such as *.sh asks for scripts, where a folder does not.
		askedByExtension := path.Ext(name) != "" && path.Ext(e.Path) == path.Ext(name)
		return askedByExtension || !s.mayRunChecks(name)
	})
}

// covers reports whether a file lies in the folder, or matches the pattern.
func (e Editable) covers(name string) bool {
	matchesPath, _ := path.Match(e.Path, name)
	matchesBase, _ := path.Match(e.Path, path.Base(name))
	matchesInAnyFolder := matchesBase && strings.ContainsAny(e.Path, "*?[")
	inFolder := e.Path == "." || e.Path == "**" || strings.HasPrefix(name, strings.TrimSuffix(e.Path, "/**")+"/")
	return matchesPath || matchesInAnyFolder || inFolder
}

// mayRunChecks reports whether a file that the gate cannot read may say what a check does: a script, a manifest or a lockfile.
func (s *space) mayRunChecks(name string) bool {
	original, _ := s.read(nil, name) // a new file has no text
	isProgram := path.Ext(name) == "" && strings.HasPrefix(original, "#!")
	return isProgram || ecosystem.IsScript(name) || ecosystem.ListsDependencies(name)
}

// write returns a draft with a new text in a file. It is the one way to make a
// draft, and it keeps every frozen byte as it is.
func (s *space) write(d draft, name, text string) (draft, error) {
	original, err := s.read(nil, name)
	whole := s.allowsWhole(name)
	switch {
	case !whole && s.regions[name] == nil:
		return nil, gateway.Denied(fmt.Sprintf("%s is frozen; you may edit %s", name, s))
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case len(text) > maxFile || !isText(text):
		return nil, fmt.Errorf("a file must be UTF-8 text of at most %d MiB", maxFile>>20)
	case strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }):
		return nil, fmt.Errorf("%q cannot be the name of a file", name)
	case !whole && !sameOutside(original, text, s.regions[name]):
		return nil, gateway.Denied(fmt.Sprintf("that changes frozen text; you may edit %s, and not the lines that mark a region", s))
	}
	for other := range d {
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return nil, fmt.Errorf("%s and %s cannot both be files", name, other)
		}
	}
	next := draft{}
	maps.Copy(next, d)
	next[name] = text
	if text == original {
		delete(next, name)
	}
	return next, nil
}

// only returns the one region or file that is editable, if there is just one.
func (s *space) only() (Editable, bool) {
	if len(s.editable) != 1 {
		return Editable{}, false
	}
	_, err := s.read(nil, s.editable[0].Path)
	return s.editable[0], err == nil
}

func (s *space) String() string {
	var all []string
	for _, e := range s.editable[:min(len(s.editable), 40)] {
		if e.Region != "" {
			all = append(all, fmt.Sprintf("the region %s of %s", e.Region, e.Path))
		} else if _, err := s.read(nil, e.Path); err == nil {
			all = append(all, e.Path)
		} else {
			all = append(all, "the files at "+e.Path+" that are not tests, their set-up, scripts or manifests")
		}
	}
	return strings.Join(all, ", ")
}
