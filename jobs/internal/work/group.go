package work

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

// groupPoll is how often a merge group looks whether its pull requests' attacks have ended.
const groupPoll = 10 * time.Second

var errStillAttacking = errors.New("a pull request in the group is still being attacked")

var bestFirst = []task.Conclusion{task.Skipped, task.Success, task.Neutral, task.Failure}

// groupResult gives a merge group the worst of its pull requests' attack results. It returns nil
// for any other change, and for a group that must be attacked itself since a pull request has no result.
func (w *Worker) groupResult(ctx context.Context, c *policy.Change) (*task.Result, error) {
	if c.Task.Event != task.MergeGroup {
		return nil, nil
	}
	numbers, err := w.groupPulls(ctx, c)
	if err != nil || slices.Contains(numbers, 0) {
		return nil, err
	}
	worst, lines := 0, []string{"A merge group reuses the attack results of its pull requests.\n"}
	for _, number := range numbers {
		pull, err := w.Forge.Pull(ctx, c.Task.Repo, number)
		if err != nil {
			return nil, err
		}
		own, result, err := w.newestAttack(ctx, c.Task.Repo, pull.Head, func(t *task.Task) bool {
			return t.Event == task.PullRequest && t.Pull == number
		})
		switch {
		case err != nil || own == nil:
			return nil, err
		case result == nil:
			return nil, errStillAttacking
		case !result.HasRun() && result.Conclusion != task.Skipped:
			return nil, nil // it was cancelled, or could not run
		}
		worst = max(worst, slices.Index(bestFirst, result.Conclusion))
		lines = append(lines, fmt.Sprintf("- #%d at %s: %s (%s)", number, markdown.Code(markdown.Short(pull.Head)), markdown.Text(result.Title), result.Conclusion))
	}
	return &task.Result{
		Conclusion: bestFirst[worst],
		Title:      "Reused from " + markdown.Count(len(numbers), "pull request"),
		Summary:    strings.Join(lines, "\n"),
	}, nil
}

// groupPulls lists the group's own pull request, and those of the groups that it
// is built on. A 0 stands for one whose number is unknown.
func (w *Worker) groupPulls(ctx context.Context, c *policy.Change) ([]int, error) {
	commits, err := c.Mirror.Between(ctx, c.Base, c.Task.Commit)
	if err != nil {
		return nil, err
	}
	others, err := w.Store.TasksAt(ctx, c.Task.Repo.ID, commits...)
	numbers := []int{c.Task.Pull}
	for _, other := range others {
		if other.Event == task.MergeGroup {
			numbers = append(numbers, other.Pull)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}
