package engine

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// target is one repository, or one folder of loose files, and the part of it that was asked for.
type target struct {
	// dir is absolute, and prefix is the same folder as findings name it.
	dir, prefix string
	// folders and files are relative to dir. With neither, all of it is covered.
	folders, files []string
	// loose is set when dir is not a repository, and only files are read.
	loose bool
}

func (t *target) choose(name string, isDir bool) {
	if isDir {
		t.folders = append(t.folders, name)
	} else {
		t.files = append(t.files, name)
	}
}

// covers reports whether a file was asked for, or is included by a GitLab pipeline that was.
func (t *target) covers(name string, includedBy map[string]string) bool {
	everything := t.folders == nil && t.files == nil
	named := slices.Contains(t.files, name) || slices.Contains(t.files, includedBy[name])
	return everything || named || slices.ContainsFunc(t.folders, func(folder string) bool { return folder == "." || strings.HasPrefix(name, folder+"/") })
}

// targetFinder sorts paths by the repository that holds them.
type targetFinder struct {
	base    string
	targets []*target
	missing []record.Skipped
}

// findTargets also returns the paths that could not be read.
func findTargets(base string, paths []string) ([]*target, []record.Skipped, error) {
	base, err := filepath.Abs(base)
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(paths) == 0 {
		paths = []string{"."}
	}
	f := &targetFinder{base: base}
	for _, given := range paths {
		name := given
		if !filepath.IsAbs(name) {
			name = filepath.Join(base, name)
		}
		if err := f.add(filepath.Clean(name)); err != nil {
			f.missing = append(f.missing, record.Skipped{File: filepath.ToSlash(given), Reason: pipeline.AsError(given, err).Reason})
		}
	}
	return f.targets, f.missing, nil
}

func (f *targetFinder) add(name string) error {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return err
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		root := RepositoryRoot(filepath.Dir(name))
		f.choose(cmp.Or(root, filepath.Dir(name)), name, false, root == "")
		return nil
	}
	if isRoot(name) {
		f.choose(name, name, true, false)
		return nil
	}
	roots, loose := findPipelines(name)
	enclosing := RepositoryRoot(name)
	isPartOfOne := roots == nil || strings.Contains(name, ".github")
	switch {
	case enclosing != "" && isPartOfOne:
		f.choose(enclosing, name, true, false)
		for _, file := range loose {
			f.choose(enclosing, file, false, false)
		}
	case roots != nil:
		for _, root := range roots {
			f.choose(root, root, true, false)
		}
	default:
		f.choose(name, name, true, false)
		for _, file := range loose {
			f.choose(name, file, false, false)
		}
	}
	return nil
}

func (f *targetFinder) choose(dir, name string, isDir, loose bool) {
	i := slices.IndexFunc(f.targets, func(t *target) bool { return t.dir == dir })
	if i < 0 {
		i, f.targets = len(f.targets), append(f.targets, &target{dir: dir, prefix: relative(f.base, dir), loose: loose})
	}
	f.targets[i].loose = f.targets[i].loose && loose
	f.targets[i].choose(relative(dir, name), isDir)
}

func relative(base, name string) string {
	if rel, err := filepath.Rel(base, name); err == nil {
		name = rel
	}
	return filepath.ToSlash(name)
}

// RepositoryRoot returns the nearest folder, at or above an absolute path, that
// holds pipeline files or is a git checkout. It is "" when there is none.
func RepositoryRoot(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isRoot(dir) || exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

func isRoot(dir string) bool {
	return exists(filepath.Join(dir, ".github")) || exists(filepath.Join(dir, pipeline.GitLabFile))
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// findPipelines finds the repositories below a folder, and the workflows that lie loose directly in it.
func findPipelines(dir string) (roots, loose []string) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // a folder that cannot be listed is not known to hold a pipeline
		case entry.IsDir() && name != dir && (pipeline.Installed(entry.Name()) || pipeline.IsSample(entry.Name()+"/")):
			return fs.SkipDir
		case entry.IsDir() && isRoot(name):
			roots = append(roots, name)
			return fs.SkipDir
		case entry.Type().IsRegular() && pipeline.IsYAML(name) && filepath.Dir(name) == dir:
			data, _ := pipeline.ReadFile(os.DirFS(dir), entry.Name())
			if pipeline.ResemblesWorkflow(data) {
				loose = append(loose, name)
			}
		}
		return nil
	})
	return roots, loose
}
