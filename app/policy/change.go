// Package policy holds the decisions that the App and the GitHub Action share: what a commit is
// compared with and under which settings, what the engine is asked, what a check concludes, and
// whether a patch may be pushed. It reads from GitHub, and knows neither the database nor the queue.
//
// It is the binary's own and promises no stable API.
package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// Change is a task's commit, fetched, beside what it is judged against.
type Change struct {
	Task   *task.Task
	Mirror forge.Mirror
	// Base is what the commit is compared with. It is empty for a branch's first commit.
	Base string
	// Tip heads the branch that the commit would join.
	Tip      string
	Settings config.Repo
	// Mistake, if set, is why Settings holds the defaults.
	Mistake *SettingsMistake
}

// SettingsMistake is a settings file that could not be read.
type SettingsMistake struct {
	Cause *config.Error
	// Where says which branch or repository has the file.
	Where string
}

// Note tells a check's readers of the mistake. It is "" if there is none.
func (m *SettingsMistake) Note() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("The default settings were used, since `%s` %s has a mistake on line %d: %s", config.RepoFile, m.Where, m.Cause.Line, m.Cause.Message)
}

// FetchProposal fetches a commit that is compared with the branch that it would join. The
// settings come from that branch, so that a change cannot rewrite its own rules.
func FetchProposal(ctx context.Context, f *forge.Forge, t *task.Task) (*Change, error) {
	branch := cmp.Or(t.BaseBranch, t.Repo.DefaultBranch)
	tip, required, err := f.Branch(ctx, t.Repo, branch)
	if err != nil {
		return nil, err
	}
	joins := tip
	if t.Event == task.MergeGroup {
		joins = t.Before
	}
	c := &Change{Task: t, Tip: tip}
	if c.Mirror, err = f.Fetch(ctx, t.Repo, slices.Compact([]string{tip, joins, t.Commit})...); err != nil {
		return nil, err
	}
	if c.Base, err = c.Mirror.MergeBase(ctx, joins, t.Commit); err != nil {
		return nil, err
	}
	return c, c.readSettings(ctx, f, branch, tip, required)
}

// FetchPush fetches a commit of the default branch, to be compared with an earlier one, or with
// none if that is "". The commit has been merged, so it may bring its own settings.
func FetchPush(ctx context.Context, f *forge.Forge, t *task.Task, earlier string) (*Change, error) {
	tip, required, err := f.Branch(ctx, t.Repo, t.Branch)
	if err != nil {
		return nil, err
	}
	c := &Change{Task: t, Tip: tip}
	if c.Mirror, err = f.Fetch(ctx, t.Repo, t.Commit); err != nil {
		return nil, err
	}
	if earlier != "" {
		switch _, err := f.Fetch(ctx, t.Repo, earlier); {
		case err == nil:
			c.Base = earlier
		case !errors.Is(err, forge.ErrNotFound): // a force push may have taken the commit away
			return nil, err
		}
	}
	return c, c.readSettings(ctx, f, t.Branch, t.Commit, required)
}

// readSettings reads the settings at a commit of a branch, or else those in the owner's
// .github repository. It adds the checks that the branch's rules require.
func (c *Change) readSettings(ctx context.Context, f *forge.Forge, branch, commit string, required []string) error {
	repo, where := c.Task.Repo, "on `"+branch+"`"
	content, found, err := c.settingsFile(ctx, commit)
	if err == nil && !found && repo.Name != forge.SharedRepo {
		where = "in `" + repo.Owner + "/" + forge.SharedRepo + "`"
		content, err = f.SharedSettings(ctx, repo)
	}
	if err != nil {
		return err
	}
	c.Settings, err = config.ParseRepo(content)
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		c.Mistake = &SettingsMistake{mistake, where}
	} else if err != nil {
		return err
	}
	isOwnCheck := func(name string) bool { return strings.HasPrefix(name, task.CheckPrefix) }
	required = slices.DeleteFunc(slices.Concat(required, c.Settings.RequiredChecks), isOwnCheck)
	// The settings are part of the key that an attack is reused by, so the order must not vary.
	slices.Sort(required)
	c.Settings.RequiredChecks = slices.Compact(required)
	return nil
}

func (c *Change) settingsFile(ctx context.Context, commit string) (content []byte, found bool, err error) {
	return c.Mirror.File(ctx, commit, config.RepoFile, config.MaxRepoBytes+1)
}

// brokenSettings returns the mistake in a settings file that the change edits, or nil.
func (c *Change) brokenSettings(ctx context.Context) (*config.Error, error) {
	after, _, err := c.settingsFile(ctx, c.Task.Commit)
	if err != nil {
		return nil, err
	}
	_, err = config.ParseRepo(after)
	mistake, found := errors.AsType[*config.Error](err)
	if !found || c.Base == "" {
		return mistake, nil
	}
	before, _, err := c.settingsFile(ctx, c.Base)
	if err != nil || slices.Equal(before, after) {
		return nil, err
	}
	return mistake, nil
}

// Request asks the engine for work on the change's commit.
func (c *Change) Request(kind record.Kind) engine.Request {
	t := c.Task
	return engine.Request{
		Kind:       kind,
		Source:     engine.Source{Dir: c.Mirror.Dir, Commit: t.Commit},
		Repository: t.Repo.FullName(),
		CacheScope: CacheScope(t.Repo, t.Lane()),
		Settings:   c.Settings,
		Trigger:    engine.Trigger{Event: t.Event, Branch: t.Branch, BaseBranch: t.BaseBranch, BaseCommit: c.Base, Number: t.Pull},
	}
}

// CacheScope names the build caches of one lane of one repository.
func CacheScope(repo task.Repo, lane task.Lane) string {
	return fmt.Sprintf("%s#%d/%s", repo.FullName(), repo.ID, lane)
}

// Origin is what reports on a task link to.
func Origin(f *forge.Forge, t *task.Task) markdown.Origin {
	return markdown.Origin{RepoURL: f.URL(t.Repo), Commit: t.Commit}
}
