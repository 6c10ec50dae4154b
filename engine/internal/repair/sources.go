package repair

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// sourceFiles are the files of a failed attempt's tree, read on the host.
type sourceFiles struct {
	*hostgit.Tree
	red *attempt
	// names lists the regular files, sorted.
	names []string
	texts map[string]string
	// places are those in the failed step's log that lie in these files.
	places []testlog.Place
	// grep lists the files in which a line matches a Perl-style pattern.
	grep func(pattern string) []string
}

func openSources(ctx context.Context, red *attempt) (*sourceFiles, error) {
	tree, err := red.tree.Git().Tree(ctx, red.tree.Commit)
	if err != nil {
		return nil, err
	}
	s := &sourceFiles{Tree: tree, red: red, texts: map[string]string{}}
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error { // the listing is in memory
		if err == nil && entry.Type().IsRegular() {
			s.names = append(s.names, name)
		}
		return nil
	})
	slices.Sort(s.names)
	s.grep = func(pattern string) []string { return grep(ctx, red.tree, "-P", pattern) }
	resolved := map[string]string{}
	for _, place := range testlog.Places(red.lines) {
		if _, known := resolved[place.File]; !known {
			resolved[place.File] = s.resolve(place.File)
		}
		place.File = resolved[place.File]
		if place.File != "" {
			s.places = append(s.places, place)
		}
	}
	return s, nil
}

// grep lists the text files in which a line matches. mode holds git's flags for the kind of pattern.
func grep(ctx context.Context, tree *worktree.Tree, mode, pattern string) (files []string) {
	out, _ := tree.Git().Line(ctx, "grep", "-lzI", mode, "-e", pattern, tree.Commit) // it fails when nothing matches
	for entry := range strings.SplitSeq(out, "\x00") {
		if name, ok := strings.CutPrefix(entry, tree.Commit+":"); ok {
			files = append(files, name)
		}
	}
	return files
}

func (s *sourceFiles) has(name string) bool {
	_, found := slices.BinarySearch(s.names, name)
	return found
}

func (s *sourceFiles) hasFolder(name string) bool {
	info, err := s.Stat(name)
	return err == nil && info.IsDir() && name != "."
}

// hasAbove reports whether a folder, or one above it, has a file.
func (s *sourceFiles) hasAbove(dir, name string) bool {
	if s.has(path.Join(dir, name)) {
		return true
	}
	return dir != "." && s.hasAbove(path.Dir(dir), name)
}

// hasModule reports whether a source file or its folder has this name.
func (s *sourceFiles) hasModule(name string) bool {
	return slices.ContainsFunc(s.names, func(file string) bool {
		return ecosystem.IsSource(file) && (stem(file) == name || path.Base(path.Dir(file)) == name)
	})
}

func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

// read returns nothing for a file that is missing.
func (s *sourceFiles) read(name string) string {
	if !s.has(name) {
		return ""
	}
	if _, known := s.texts[name]; !known {
		data, _ := fs.ReadFile(s.Tree, name) // one that is too large counts as missing
		s.texts[name] = string(data)
	}
	return s.texts[name]
}

func (s *sourceFiles) mode(name string) string {
	if info, err := s.Stat(name); err == nil && info.Mode()&0o100 != 0 {
		return worktree.Executable
	}
	return worktree.Regular
}

func (s *sourceFiles) head(name string) string { return clip(s.read(name), 1000) }

// resolve finds the file that a tool means by a path, or returns "".
func (s *sourceFiles) resolve(name string) string {
	dirs := []string{}
	for _, call := range slices.Backward(s.red.stepCalls(s.red.FailedStep())) {
		dirs = append(dirs, call.Dir)
	}
	for _, dir := range append(dirs, s.red.root) {
		if file, inside := s.red.inRepo(dir, name); inside && s.has(file) {
			return file
		}
	}
	// The project may be installed, and Go's and Java's traces give only a file's last name.
	if _, installed, found := strings.Cut(name, "-packages/"); found {
		name = installed
	}
	var matches []string
	for _, file := range s.names {
		if strings.HasSuffix("/"+file, "/"+path.Clean(name)) {
			matches = append(matches, file)
		}
	}
	if len(matches) != 1 {
		return ""
	}
	return matches[0]
}
