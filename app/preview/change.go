package preview

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

var (
	branchRef    = regexp.MustCompile(`^refs/(?:heads|remotes/[^/]+)/(.+)$`)
	notInName    = regexp.MustCompile(`[^\w.-]+|^\.+$`)
	defaultBases = []string{"origin/HEAD", "main", "master"}
)

// Change is a pull request that a local repository could make.
type Change struct {
	gitDir, identity, name string
	base, head             side
}

type side struct{ commit, branch string }

// FindChange resolves two refs in the repository that holds dir. An empty base
// means the default branch. The repository is only read.
func FindChange(ctx context.Context, dir, base, head string) (Change, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Change{}, fmt.Errorf("%s is not a folder", dir)
	}
	git := hostgit.Repo{Dir: dir}
	gitDir, err := git.Line(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return Change{}, fmt.Errorf("%s is not in a git repository: %w", dir, err)
	}
	change := Change{gitDir: gitDir, identity: gitDir, name: repoName(gitDir)}
	if base == "" {
		if base, err = defaultBase(ctx, git); err != nil {
			return Change{}, err
		}
	}
	if change.base, err = resolve(ctx, git, base, "main"); err != nil {
		return Change{}, err
	}
	if change.head, err = resolve(ctx, git, head, "change"); err != nil {
		return Change{}, err
	}
	if _, err := git.Line(ctx, "merge-base", "--is-ancestor", change.head.commit, change.base.commit); err == nil {
		return Change{}, fmt.Errorf("%s has no commit that %s lacks, so there is no pull request to preview", head, base)
	}
	// Two branches cannot share a name, and neither can be a folder of the other.
	if a, b := change.base.branch+"/", change.head.branch+"/"; strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
		change.head.branch = "local-" + change.head.branch
	}
	return change, nil
}

func repoName(gitDir string) string {
	name := filepath.Base(strings.TrimSuffix(gitDir, ".git"))
	return notInName.ReplaceAllString(strings.ReplaceAll(name, ".git", "-git"), "-")
}

func defaultBase(ctx context.Context, git hostgit.Repo) (string, error) {
	for _, ref := range defaultBases {
		if _, err := git.Resolve(ctx, ref); err == nil {
			return ref, nil
		}
	}
	return "", errors.New("there is no origin/HEAD, main or master: name the base with --base")
}

// resolve keeps a branch's own name, since workflows may test it.
func resolve(ctx context.Context, git hostgit.Repo, ref, fallbackBranch string) (side, error) {
	commit, err := git.Resolve(ctx, ref)
	if err != nil {
		return side{}, err
	}
	full, _ := git.Line(ctx, "rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", ref) // not every ref has one
	if match := branchRef.FindStringSubmatch(full); match != nil {
		return side{commit, match[1]}, nil
	}
	return side{commit, fallbackBranch}, nil
}
