package pipeline

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Repository is all the pipeline files of one repository, each list in path order.
type Repository struct {
	FS        fs.FS
	Workflows []*Workflow
	Actions   []*Action
	// Errors are the files, and the parts of files, that could not be read.
	Errors []*Error
}

// WorkflowDir is where GitHub looks for workflows.
const WorkflowDir = ".github/workflows"

// Load reads the workflows at the root of a repository, and the actions in it.
func Load(fsys fs.FS) *Repository {
	var paths []string
	_ = fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules"}, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && isYAML(name) && (path.Dir(name) == WorkflowDir || isAction(name)):
			paths = append(paths, name)
		}
		return nil
	})
	workflows, actions, errs := make([]*Workflow, len(paths)), make([]*Action, len(paths)), make([]error, len(paths))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range paths {
		group.Go(func() error {
			data, err := ReadFile(fsys, name)
			switch {
			case err != nil:
				errs[i] = err
			case path.Dir(name) == WorkflowDir:
				workflows[i], errs[i] = ReadWorkflow(name, data)
			default:
				actions[i], errs[i] = ReadAction(name, data)
			}
			return nil
		})
	}
	_ = group.Wait()
	repo := &Repository{FS: fsys}
	for i, name := range paths {
		switch {
		case errs[i] != nil:
			repo.Errors = append(repo.Errors, AsError(name, errs[i]))
		case workflows[i] != nil:
			repo.Workflows = append(repo.Workflows, workflows[i])
			repo.Errors = append(repo.Errors, workflows[i].Errors...)
		default:
			repo.Actions = append(repo.Actions, actions[i])
			repo.Errors = append(repo.Errors, actions[i].Errors...)
		}
	}
	return repo
}

// LoadAction reads the action in a folder.
func LoadAction(fsys fs.FS, dir string) (*Action, error) {
	for _, base := range []string{"action.yml", "action.yaml"} {
		name := path.Join(dir, base)
		data, err := ReadFile(fsys, name)
		if err == nil {
			return ReadAction(name, data)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, AsError(name, err)
		}
	}
	return nil, &fs.PathError{Op: "open", Path: path.Join(dir, "action.yml"), Err: fs.ErrNotExist}
}

// ReadFile reads a regular file that is within the size limit.
func ReadFile(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > MaxFileBytes:
		return nil, errTooLarge
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

func isYAML(name string) bool {
	return strings.HasSuffix(name, ".yml") || strings.HasSuffix(name, ".yaml")
}

func isAction(name string) bool {
	base := path.Base(name)
	return base == "action.yml" || base == "action.yaml"
}
