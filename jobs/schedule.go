package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
)

const (
	attackEvery   = 7 * 24 * time.Hour
	scheduleRetry = time.Hour
)

// schedule starts the attacks on default branches that no event asks for: the
// first after install, and the weekly ones.
func (w *Workers) schedule(ctx context.Context, _ *river.Job[scheduleArgs]) error {
	due, err := w.Store.TakeDueRepos(ctx, w.DailyAttacks, scheduleRetry)
	for _, repo := range due {
		if err := w.startScheduled(ctx, repo); err != nil {
			w.Log.Warn().Err(err).Str("repository", repo.FullName()).Msg("A scheduled attack could not be started, and is tried again in an hour")
		}
	}
	return err
}

func (w *Workers) startScheduled(ctx context.Context, repo forge.Repo) error {
	branch, head, err := w.Forge.DefaultHead(ctx, repo)
	if forge.Permanent(err) {
		w.Log.Info().Err(err).Str("repository", repo.FullName()).Msg("There is no default branch to attack this week")
		return w.Store.ScheduleAttack(ctx, repo.ID, attackEvery)
	} else if err != nil {
		return err
	}
	repo.DefaultBranch = branch
	return w.transact(ctx, func(tx *Tx) error {
		// Starting a task adds its repository, which may have been removed meanwhile.
		if installed, err := tx.HasRepo(ctx, repo.ID); !installed {
			return err
		}
		if err := tx.ScheduleAttack(ctx, repo.ID, attackEvery); err != nil {
			return err
		}
		return tx.Start(ctx, store.Task{Repo: repo, Event: store.Push, Commit: head, Subject: store.Subject{Branch: branch, Scheduled: true}})
	})
}

// overCap concludes an attack that the daily cap leaves no room for.
func (w *Workers) overCap(ctx context.Context, task *store.Task) error {
	result := store.Result{
		Conclusion: store.Neutral, Title: "Not attacked: the daily cap is used up",
		Summary: fmt.Sprintf("This installation has had its %s in the last 24 hours, so no sandbox was started and nothing is known "+
			"about this commit from this check. The server's operator sets the cap with `PIPEPROOF_DAILY_ATTACKS`.", markdown.Count(w.DailyAttacks, "attack")),
	}
	if task.Event != store.Push {
		result.Summary += " Re-run the check later."
		return w.finish(ctx, task, record.KindAttack, result, nil)
	}
	result.Summary += " The branch will be attacked once there is room."
	return w.finish(ctx, task, record.KindAttack, result, func(tx *Tx) error { return tx.ScheduleAttack(ctx, task.Repo.ID, 0) })
}

// failing is the conclusion for findings that block. A scheduled task judges no
// change, so it leaves the branch without a red mark.
func failing(task *store.Task) store.Conclusion {
	if task.Scheduled {
		return store.Neutral
	}
	return store.Failure
}
