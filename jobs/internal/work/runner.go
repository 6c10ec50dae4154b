package work

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/executor"
	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const errAllowanceSpent = forge.Refusal("the installation has spent its daily allowance for models, which starts again at midnight, UTC")

// Runner sends a task's requests to the executor, within the allowance for models, and shows their progress.
type Runner struct {
	Store    *store.Store
	Queue    *queue.Queue
	Executor executor.Executor
	Redactor *record.Redactor
	// Models returns the operator's models, and the daily cap on what they may cost.
	Models func(context.Context) (config.Models, error)
	Waits  timescale.Factor
}

// run returns a record that is ready to be stored and shown.
func (r *Runner) run(ctx context.Context, t *task.Task, request engine.Request) (*record.Run, error) {
	reserved, err := r.limitSpending(ctx, t, &request)
	if reserved {
		defer r.release(ctx, t) // after the feed has counted what was spent
	}
	if err != nil {
		return nil, err
	}
	commit := request.Source.Commit
	feed := &progressFeed{Runner: r, task: t, commit: commit}
	defer feed.start(ctx)()
	run, err := r.Executor.Execute(engine.WithProgress(ctx, feed.add), t.Repo, request)
	if err != nil {
		return nil, err
	}
	// A run that was cut short says "inconclusive", which must not be stored as its verdict.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	zerolog.Ctx(ctx).Info().Str("run", run.ID).Msgf("Finished the %s of %s", request.Kind, markdown.Short(commit))
	r.labelAndRedact(run, t, commit)
	return run, nil
}

// labelAndRedact takes a record's repository and commit from the server's own state, never from an executor.
func (r *Runner) labelAndRedact(run *record.Run, t *task.Task, commit string) {
	run.Repository, run.Commit = t.Repo.FullName(), commit
	r.Redactor.Run(run)
}

// reusableRun returns a stored run with the same key, or nil if there is none or the task wants a fresh one.
func (r *Runner) reusableRun(ctx context.Context, t *task.Task, commit, key string) (*record.Run, error) {
	if t.WantsFreshRuns() {
		return nil, nil
	}
	return r.Store.ReusableRun(ctx, t.Repo.ID, commit, key)
}

// limitSpending sets a part of its installation's daily allowance aside for a request, so that runs at the same time cannot spend it twice.
func (r *Runner) limitSpending(ctx context.Context, t *task.Task, request *engine.Request) (reserved bool, err error) {
	use := task.CheckOf(request.Kind).Models
	if use != task.MayUseModel && use != task.NeedsModel {
		return false, nil
	}
	models, err := r.Models(ctx)
	daily := models.Daily
	if err != nil || daily == (config.Allowance{}) {
		return false, err
	}
	own, err := r.Store.Reserve(ctx, t, daily, SandboxTimeout, func(free config.Allowance) config.Allowance {
		return config.Allowance{Tokens: shareOf(free.Tokens, daily.Tokens), Dollars: shareOf(free.Dollars, daily.Dollars)}
	})
	if err != nil {
		return false, err
	}
	outOfTokens := daily.Tokens > 0 && own.Tokens == 0
	outOfDollars := daily.Dollars > 0 && own.Dollars == 0
	request.Allowance, request.NoModel = own, outOfTokens || outOfDollars
	if request.NoModel && use == task.NeedsModel {
		return true, errAllowanceSpent
	}
	return true, nil
}

// shareOf leaves half of what is free to runs that start meanwhile. The last quarter of the day's allowance is not split.
func shareOf[T int | float64](free, daily T) T {
	return max(0, free/2, min(free, daily/4))
}

func (r *Runner) release(ctx context.Context, t *task.Task) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spendTimeout)
	defer cancel()
	if err := r.Store.Release(ctx, t); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("A run's share of the allowance for models stays set aside for an hour")
	}
}

// firstModel returns the name of the model that is tried first, or "" if there is none.
func (r *Runner) firstModel(ctx context.Context) (string, error) {
	models, err := r.Models(ctx)
	if len(models.Fix) == 0 {
		return "", err
	}
	return models.Fix[0].Name, err
}
