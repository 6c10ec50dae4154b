package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

var errStillAttacking = errors.New("a pull request in the group is still being attacked")

var bestFirst = []store.Conclusion{store.Skipped, store.Success, store.Neutral, store.Failure}

// groupResult gives a merge group the worst of its pull requests' attack
// results. It returns nil if one has none, and the group must be attacked itself.
func (w *Workers) groupResult(ctx context.Context, task *store.Task, mirror forge.Mirror, base string) (*store.Result, error) {
	numbers, err := w.groupPulls(ctx, task, mirror, base)
	if err != nil || slices.Contains(numbers, 0) {
		return nil, err
	}
	worst, lines := 0, []string{"A merge group reuses the attack results of its pull requests.\n"}
	for _, number := range numbers {
		pull, err := w.Forge.Pull(ctx, task.Repo, number)
		if err != nil {
			return nil, err
		}
		own, result, err := w.newestResult(ctx, task.Repo, pull.Head, record.KindAttack, func(t *store.Task) bool {
			return t.Event == store.PullRequest && t.Pull == number
		})
		switch {
		case err != nil || own == nil:
			return nil, err
		case result == nil:
			return nil, errStillAttacking
		case result.Run == "" && result.Conclusion != store.Skipped:
			return nil, nil // it was cancelled, or could not run
		}
		worst = max(worst, slices.Index(bestFirst, result.Conclusion))
		lines = append(lines, fmt.Sprintf("- #%d at %s: %s (%s)", number, markdown.Code(markdown.Short(pull.Head)), markdown.Text(result.Title), result.Conclusion))
	}
	return &store.Result{
		Conclusion: bestFirst[worst],
		Title:      "Reused from " + markdown.Count(len(numbers), "pull request"),
		Summary:    strings.Join(lines, "\n"),
	}, nil
}

// groupPulls lists the group's own pull request, and those of the groups that it
// is built on. A 0 stands for one whose number is unknown.
func (w *Workers) groupPulls(ctx context.Context, task *store.Task, mirror forge.Mirror, base string) ([]int, error) {
	commits, err := mirror.Between(ctx, base, task.Commit)
	if err != nil {
		return nil, err
	}
	others, err := w.Store.TasksAt(ctx, task.Repo.ID, commits...)
	numbers := []int{task.Pull}
	for _, other := range others {
		if other.Event == store.MergeGroup {
			numbers = append(numbers, other.Pull)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}
