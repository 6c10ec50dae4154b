package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/engine/internal/safely"
)

// Where the platforms look for their files.
const (
	WorkflowDir = ".github/workflows"
	GitLabFile  = ".gitlab-ci.yml"
)

// Repository is all the pipeline files of one repository, each list in path order.
type Repository struct {
	FS fs.FS
	// Paths lists every file, apart from those of installed dependencies.
	Paths []string
	// Read lists the files that went into the model.
	Read []string
	// Included maps each file of a GitLab pipeline to the pipeline's own file.
	Included map[string]string

	// Workflows holds GitHub's workflows and GitLab's pipelines.
	Workflows []*Workflow
	Actions   []*Action
	// Dependabot and PreCommit are the settings files of those tools.
	Dependabot, PreCommit []*Node
	// Errors are the files, and the parts of files, that could not be read.
	Errors []*Error

	// weight is that of the files read so far.
	weight *atomic.Int64
}

// Has reports whether the repository has this file.
func (r *Repository) Has(name string) bool {
	_, found := slices.BinarySearch(r.Paths, name)
	return found
}

// Load reads a repository's pipeline files: those in the places where the
// platforms look for them, and the named others, which are known by their content.
func Load(fsys fs.FS, others ...string) *Repository {
	repo := &Repository{FS: fsys}
	repo.list()
	repo.read(slices.Concat(slices.DeleteFunc(slices.Clone(repo.Paths), func(name string) bool { return kindOf(name) == unknownFile }), others))
	return repo
}

// LoadFiles reads the named files alone, from a folder that is not a repository.
func LoadFiles(fsys fs.FS, names ...string) *Repository {
	repo := &Repository{FS: fsys}
	repo.read(names)
	return repo
}

// Installed reports whether a folder's name marks it as holding something other than the project's own files.
func Installed(name string) bool {
	switch name {
	case ".git", "node_modules", "vendor", "site-packages", ".venv", ".tox", ".nox", "__pycache__", ".terraform":
		return true
	}
	return false
}

func (r *Repository) list() {
	_ = fs.WalkDir(r.FS, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			if name == "." || name == ".github" || strings.HasPrefix(name, ".github/") {
				r.Errors = append(r.Errors, AsError(name, err))
			}
		case entry.IsDir() && Installed(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			r.Paths = append(r.Paths, name)
		}
		return nil
	})
	slices.Sort(r.Paths)
}

func (r *Repository) read(names []string) {
	slices.Sort(names)
	names = slices.Compact(names)
	parts := make([]Repository, len(names))
	if r.readParts(parts, names, runtime.GOMAXPROCS(0)); r.full() {
		// One at a time, the files that are left out are always the same.
		clear(parts)
		r.readParts(parts, names, 1)
	}
	r.Included = map[string]string{}
	for i, part := range parts {
		for _, name := range part.Read {
			r.Included[name] = names[i]
		}
		r.Read, r.Errors = append(r.Read, part.Read...), append(r.Errors, part.Errors...)
		r.Workflows, r.Actions = append(r.Workflows, part.Workflows...), append(r.Actions, part.Actions...)
		r.Dependabot, r.PreCommit = append(r.Dependabot, part.Dependabot...), append(r.PreCommit, part.PreCommit...)
	}
	slices.Sort(r.Read)
	r.Read = slices.Compact(r.Read)
	slices.SortStableFunc(r.Errors, func(a, b *Error) int { return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line) })
	r.Errors = slices.CompactFunc(r.Errors, func(a, b *Error) bool { return *a == *b })
}

func (r *Repository) readParts(parts []Repository, names []string, workers int) {
	r.weight = new(atomic.Int64)
	group, _ := safely.NewGroup(context.Background(), workers)
	for i, name := range names {
		group.Go(func() error {
			if err := parts[i].readOne(r, name); err != nil {
				parts[i].Errors = append(parts[i].Errors, AsError(name, err))
			}
			return nil
		})
	}
	_ = group.Wait() // each part keeps its own errors, and its own panic
}

// maxRepositoryNodes caps all of a repository's files together, as [weigh] counts them.
const maxRepositoryNodes = 1_000_000

func (r *Repository) full() bool { return r.weight.Load() > maxRepositoryNodes }

// weigh counts values with their aliases expanded, and long text as several.
func weigh(root *Node) (weight int) {
	root.Walk(func(n *Node) { weight += 1 + len(n.Value)/32 })
	return weight
}

// readOne fills an empty Repository from one file of the whole.
func (r *Repository) readOne(whole *Repository, name string) (err error) {
	defer func() {
		// Strangers write these files, and one of them must not end a server.
		if cause := recover(); cause != nil {
			*r, err = Repository{}, fmt.Errorf("a bug in Pipeproof stopped the reading of this file: %v", cause)
		}
	}()
	kind := kindOf(name)
	if kind == gitLabFile {
		return unlessCommentedOut(r.readGitLab(whole, name))
	}
	data, err := whole.readFile(name)
	if err != nil {
		return err
	}
	if kind == unknownFile || kind == possibleActionFile {
		if kind, err = sniff(name, data, kind); err != nil || kind == unknownFile {
			return err
		}
	}
	var root *Node
	switch kind {
	case workflowFile:
		w, err := ReadWorkflow(name, data)
		if err != nil {
			return unlessCommentedOut(err)
		}
		r.Workflows, r.Errors, root = []*Workflow{w}, w.Errors, w.Root
	case actionFile:
		action, err := ReadAction(name, data)
		if err != nil {
			return unlessCommentedOut(err)
		}
		r.Actions, r.Errors, root = []*Action{action}, action.Errors, action.Root
	case gitLabFile:
		return unlessCommentedOut(r.readGitLab(whole, name))
	default:
		root, _, err = readMapping(name, data, "a settings file")
		if err != nil {
			return unlessCommentedOut(err)
		}
		if kind == dependabotFile {
			r.Dependabot = []*Node{root}
		} else {
			r.PreCommit = []*Node{root}
		}
	}
	r.Read = []string{name}
	whole.weight.Add(int64(weigh(root)))
	return nil
}

// unlessCommentedOut drops the error of a file that was switched off on purpose.
func unlessCommentedOut(err error) error {
	if located, ok := errors.AsType[*Error](err); ok && located.Reason == commentedOut {
		return nil
	}
	return err
}

func (r *Repository) readFile(name string) ([]byte, error) {
	if r.full() {
		return nil, fmt.Errorf("the files before it are past a repository's limit of %d values", maxRepositoryNodes)
	}
	return ReadFile(r.FS, name)
}

// ReadFile reads a regular file that is within the size limit. It looks first, since opening a pipe
// would wait for ever, and opening a commit's file reads all of it.
func ReadFile(fsys fs.FS, name string) ([]byte, error) {
	info, err := fs.Stat(fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file")
	case info.Size() > MaxFileBytes:
		return nil, ErrTooLarge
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
