package fakehub

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// RepoOptions describe a repository.
type RepoOptions struct {
	Owner, Name string
	// ID defaults to a fresh one, and DefaultBranch to main.
	ID            int64
	DefaultBranch string
	Private       bool
	Archived      bool
	// NotInstalled keeps the App out, as on a stranger's fork.
	NotInstalled bool
	// NoCodeScanning and NoDrafts are features that the owner's plan lacks.
	NoCodeScanning, NoDrafts bool
}

// Repo is a repository on a [Hub]. Its methods do what people would.
type Repo struct {
	RepoOptions
	hub *Hub
	git hostgit.Repo

	pulls       []*Pull
	issues      []*Issue
	checkRuns   []*CheckRun
	comments    []*Comment
	suggestions []*ReviewComment
	uploads     []*SARIFUpload
	runs        []*workflowRun
	rules       map[string]BranchRules
	roles       map[string]string
}

// CreateRepo adds an empty repository, and installs the App for its owner.
func (h *Hub) CreateRepo(ctx context.Context, options RepoOptions) (*Repo, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	options.ID = cmp.Or(options.ID, h.nextID())
	options.DefaultBranch = cmp.Or(options.DefaultBranch, "main")
	repo := &Repo{RepoOptions: options, hub: h, rules: map[string]BranchRules{}, roles: map[string]string{Maintainer: "admin"}}
	repo.git.Dir = filepath.Join(h.options.Dir, fmt.Sprint(options.ID, ".git"))
	if err := os.MkdirAll(repo.git.Dir, 0o700); err != nil {
		return nil, err
	}
	if _, err := repo.git.Line(ctx, "init", "--bare", "--template=", "--initial-branch="+options.DefaultBranch); err != nil {
		return nil, err
	}
	if h.installations[options.Owner] == 0 && !options.NotInstalled {
		h.installations[options.Owner] = h.nextID()
	}
	h.repos[repo.FullName()] = repo
	return repo, nil
}

// FullName is owner/name.
func (r *Repo) FullName() string { return r.Owner + "/" + r.Name }

// InstallationID names the App's installation for the repository's owner.
func (r *Repo) InstallationID() int64 {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	return r.hub.installations[r.Owner]
}

// Git gives access to the bare repository.
func (r *Repo) Git() hostgit.Repo { return r.git }

// Head returns a branch's commit, or "" if there is no such branch.
func (r *Repo) Head(ctx context.Context, branch string) string {
	commit, _ := r.git.Resolve(ctx, "refs/heads/"+branch)
	return commit
}

// Import copies a commit and its history from a local repository to a branch, and
// that repository's tags. It sends no event.
func (r *Repo) Import(ctx context.Context, dir, commit, branch string) error {
	if err := r.fetch(ctx, dir, commit, "refs/heads/"+branch); err != nil {
		return err
	}
	return r.fetch(ctx, dir, "refs/tags/*", "refs/tags/*")
}

func (r *Repo) fetch(ctx context.Context, dir, commit, ref string) error {
	_, err := r.git.Line(ctx, "fetch", "--quiet", "--no-tags", "--update-shallow", "--end-of-options", dir, "+"+commit+":"+ref)
	return err
}

// Files maps paths to their new content. Empty content deletes the file, and
// content that starts with #! makes it executable.
type Files map[string]string

// Commit adds a commit to a branch, which starts from the default branch if it
// is new. It sends no event.
func (r *Repo) Commit(ctx context.Context, branch string, files Files) (string, error) {
	var entries []treeEntry
	for path, content := range files {
		entry := treeEntry{Path: path, Mode: "100644"}
		if strings.HasPrefix(content, "#!") {
			entry.Mode = "100755"
		}
		if content != "" {
			entry.Content = &content
		}
		entries = append(entries, entry)
	}
	parent := cmp.Or(r.Head(ctx, branch), r.Head(ctx, r.DefaultBranch))
	tree, err := r.writeTree(ctx, parent, entries)
	if err != nil {
		return "", err
	}
	commit, err := r.writeCommit(ctx, Maintainer, "Update "+branch, tree, strings.Fields(parent))
	if err != nil {
		return "", err
	}
	_, err = r.git.Line(ctx, "update-ref", "refs/heads/"+branch, commit)
	return commit, err
}

type treeEntry struct {
	Path, Mode string
	// With neither, the entry deletes its path.
	SHA, Content *string
}

func (r *Repo) writeBlob(ctx context.Context, content string) (string, error) {
	out, err := r.git.Output(ctx, strings.NewReader(content), "hash-object", "-w", "--no-filters", "--stdin")
	return strings.TrimSpace(string(out)), err
}

func (r *Repo) writeTree(ctx context.Context, base string, entries []treeEntry) (string, error) {
	index := filepath.Join(r.git.Dir, "index-"+rand.Text())
	defer os.Remove(index)
	git := hostgit.Repo{Dir: r.git.Dir, Env: []string{"GIT_INDEX_FILE=" + index}}
	if _, err := git.Line(ctx, "read-tree", "--end-of-options", cmp.Or(base, emptyTree)); err != nil {
		return "", err
	}
	var lines strings.Builder
	for _, entry := range entries {
		mode, blob := "0", noCommit
		switch {
		case entry.Content != nil:
			var err error
			if blob, err = r.writeBlob(ctx, *entry.Content); err != nil {
				return "", err
			}
			mode = entry.Mode
		case entry.SHA != nil:
			mode, blob = entry.Mode, *entry.SHA
		}
		fmt.Fprintf(&lines, "%s %s\t%s\x00", mode, blob, entry.Path)
	}
	if _, err := git.Output(ctx, strings.NewReader(lines.String()), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return git.Line(ctx, "write-tree")
}

const (
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	noCommit  = "0000000000000000000000000000000000000000"
)

func (r *Repo) writeCommit(ctx context.Context, author, message, tree string, parents []string) (string, error) {
	git := hostgit.Repo{Dir: r.git.Dir}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		git.Env = append(git.Env, "GIT_"+role+"_NAME="+author, "GIT_"+role+"_EMAIL="+email(author))
	}
	args := []string{"commit-tree"}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	out, err := git.Output(ctx, strings.NewReader(message), append(args, "--end-of-options", tree)...)
	return strings.TrimSpace(string(out)), err
}

func (r *Repo) hasCommit(ctx context.Context, sha string) bool {
	commit, err := r.git.Resolve(ctx, sha)
	return err == nil && commit == sha
}

func (r *Repo) changesWorkflows(ctx context.Context, from, to string) bool {
	files, _ := r.git.ChangedFiles(ctx, from, to)
	return slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file, ".github/workflows/") })
}

func getRepo(c *call) reply { return reply{http.StatusOK, c.repo.jsonFor(c.person)} }
