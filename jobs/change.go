package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
)

// How far back a push looks for a commit whose checks were not cancelled.
const maxSkippedPushes = 50

// change is a task's commit, fetched, beside what it is judged against.
type change struct {
	mirror forge.Mirror
	// base is empty for the first commit that a branch ever had.
	base, head string
	// tip heads the branch that the commit would join.
	tip      string
	settings config.Repo
	// mistake, if set, is why settings holds the defaults.
	mistake *settingsMistake
}

type settingsMistake struct {
	*config.Error
	where string
}

func (m *settingsMistake) note() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("The default settings were used, since `%s` %s has a mistake on line %d: %s", config.RepoFile, m.where, m.Line, m.Message)
}

// fetchChange fetches a task's commit and its base. Settings never come from
// the commits under review, so a change cannot rewrite its own rules.
func (w *Workers) fetchChange(ctx context.Context, task *store.Task) (*change, error) {
	branch, fetch := cmp.Or(task.BaseBranch, task.Repo.DefaultBranch), w.fetchProposal
	if task.Event == store.Push {
		branch, fetch = task.Branch, w.fetchPush
	}
	tip, required, err := w.Forge.Branch(ctx, task.Repo, branch)
	if err != nil {
		return nil, err
	}
	c := &change{head: task.Commit, tip: tip}
	if err := fetch(ctx, task, c); err != nil {
		return nil, err
	}
	// A push's commit is on the default branch, and so may bring its settings.
	if task.Event == store.Push {
		tip = c.head
	}
	err = w.readSettings(ctx, task.Repo, c, tip, "on `"+branch+"`")
	// Sorted, since the settings are part of the key that an attack is reused by.
	required = slices.DeleteFunc(slices.Concat(required, c.settings.RequiredChecks), isOwnCheck)
	slices.Sort(required)
	c.settings.RequiredChecks = slices.Compact(required)
	return c, err
}

func isOwnCheck(name string) bool { return strings.HasPrefix(name, checkPrefix) }

func (w *Workers) fetchProposal(ctx context.Context, task *store.Task, c *change) (err error) {
	base := c.tip
	if task.Event == store.MergeGroup {
		base = task.Before
	}
	if c.mirror, err = w.Forge.Fetch(ctx, task.Repo, slices.Compact([]string{c.tip, base, c.head})...); err != nil {
		return err
	}
	c.base, err = c.mirror.MergeBase(ctx, base, c.head)
	return err
}

func (w *Workers) fetchPush(ctx context.Context, task *store.Task, c *change) (err error) {
	if c.mirror, err = w.Forge.Fetch(ctx, task.Repo, c.head); err != nil {
		return err
	}
	if c.base, err = w.lastJudged(ctx, task); err != nil || c.base == "" {
		return err
	}
	// A force push may have taken the old commit away.
	if _, err = w.Forge.Fetch(ctx, task.Repo, c.base); errors.Is(err, forge.ErrNotFound) {
		c.base, err = "", nil
	}
	return err
}

// lastJudged passes over the pushes whose work was cancelled, so that what they
// changed is still audited and attacked.
func (w *Workers) lastJudged(ctx context.Context, task *store.Task) (string, error) {
	base := task.Before
	for range maxSkippedPushes {
		earlier, err := w.Store.TasksAt(ctx, task.Repo.ID, base)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(earlier, func(t *store.Task) bool { return t.Event == store.Push && !t.Scheduled && t.ID < task.ID })
		if i < 0 || !earlier[i].Superseded {
			break
		}
		base = earlier[i].Before
	}
	return base, nil
}

// readSettings falls back to the owner's .github repository.
func (w *Workers) readSettings(ctx context.Context, repo forge.Repo, c *change, commit, where string) error {
	content, found, err := c.mirror.File(ctx, commit, config.RepoFile, config.MaxRepoBytes+1)
	if err == nil && !found && repo.Name != forge.SharedRepo {
		where = "in `" + repo.Owner + "/" + forge.SharedRepo + "`"
		content, err = w.Forge.SharedSettings(ctx, repo)
	}
	if err != nil {
		return err
	}
	c.settings, err = config.ParseRepo(content)
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		c.mistake, err = &settingsMistake{mistake, where}, nil
	}
	return err
}
