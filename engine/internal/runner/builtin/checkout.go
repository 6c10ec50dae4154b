package builtin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

func init() { actions["actions/checkout"] = setUpAction(step.checkout) }

func (s step) checkout(ctx context.Context) error {
	depth, _ := strconv.Atoi(cmp.Or(s.input("fetch-depth"), "1")) // the action too takes what is no number for 0
	wanted := running.Checkout{Dir: s.Path(s.input("path")), Ref: s.input("ref"), Depth: max(depth, 0)}
	if s.input("clean") != "false" {
		if _, err := s.Shell(ctx, nil, `[ ! -d "$1/.git" ] || git -C "$1" clean --quiet -ffdx`, wanted.Dir); err != nil {
			return err
		}
	}
	commit, err := s.clone(ctx, cmp.Or(s.input("repository"), s.Repository()), wanted)
	if err != nil {
		return err
	}
	s.SetOutput("ref", cmp.Or(wanted.Ref, s.Ref()))
	s.SetOutput("commit", commit)
	if s.flag("fetch-tags") && wanted.Depth > 0 && commit != "" {
		if err := s.Bash(ctx, wanted.Dir, fmt.Sprintf("git fetch -q --depth=%d origin '+refs/tags/*:refs/tags/*' %s", wanted.Depth, commit)); err != nil {
			return err
		}
	}
	if s.flag("lfs") {
		s.Caveat("files kept in Git LFS were not fetched")
	}
	if err := s.makeSparse(ctx, wanted.Dir); err != nil {
		return err
	}
	if err := s.fetchSubmodules(ctx, wanted.Dir); err != nil || wanted.Dir != s.Path(".") {
		return err
	}
	return afterCheckout(ctx, s)
}

// clone takes the repository under test from the host, and anything else through the proxy.
func (s step) clone(ctx context.Context, repository string, wanted running.Checkout) (commit string, err error) {
	if strings.EqualFold(repository, s.Repository()) {
		if commit, err = s.Checkout(ctx, wanted); commit != "" || err != nil {
			return commit, err
		}
	}
	return "", s.Bash(ctx, "", fmt.Sprintf("git init -q %[1]s && cd %[1]s\ngit fetch -q --depth=%[2]d %[3]s %[4]s\ngit checkout -q --force FETCH_HEAD",
		shell.Quote(wanted.Dir), cmp.Or(wanted.Depth, math.MaxInt32), shell.Quote(running.GitHubURL+"/"+repository), shell.Quote(cmp.Or(wanted.Ref, "HEAD"))))
}

func (s step) makeSparse(ctx context.Context, dir string) error {
	patterns := running.Lines(s.input("sparse-checkout"))
	if len(patterns) == 0 {
		// An earlier checkout into this folder may have been sparse.
		_, err := s.Shell(ctx, nil, `[ ! -f "$1/.git/info/sparse-checkout" ] || git -C "$1" sparse-checkout disable`, dir)
		return err
	}
	mode := "--cone"
	if strings.EqualFold(s.input("sparse-checkout-cone-mode"), "false") {
		mode = "--no-cone"
	}
	// Git refuses a file's name in cone mode once the files are there, and the action sets the patterns before that.
	_, err := s.Shell(ctx, strings.NewReader(strings.Join(patterns, "\n")),
		`[ ! -d "$1/.git" ] || git -C "$1" sparse-checkout set "$2" --skip-checks --stdin`, dir, mode)
	return err
}

func (s step) fetchSubmodules(ctx context.Context, dir string) error {
	const command = "git -c url." + running.GitHubURL + "/.insteadOf=git@github.com: submodule update --init --depth=1"
	switch strings.ToLower(s.input("submodules")) {
	case "true":
		return s.Bash(ctx, dir, command)
	case "recursive":
		return s.Bash(ctx, dir, command+" --recursive")
	}
	return nil
}
