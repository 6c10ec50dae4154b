package jobs

import (
	"context"
	"errors"
	"slices"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/store"
)

// commandArgs hold a comment that asks for a fix, or for a task to be solved. Its commit is not known yet.
type commandArgs struct {
	Repo     forge.Repo    `json:"repository"`
	Delivery string        `json:"delivery"`
	Command  store.Command `json:"command"`
	OnPull   bool          `json:"on_pull"`
}

func (commandArgs) Kind() string { return "command" }
func (commandArgs) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: queueGitHub, MaxAttempts: 8}
}

// Command takes a comment on an issue, where it is about the default branch, or on a pull request.
func (tx *Tx) Command(ctx context.Context, repo forge.Repo, command store.Command, onPull bool) error {
	if err := tx.SaveRepo(ctx, repo); err != nil {
		return err
	}
	return tx.enqueue(ctx, commandArgs{repo, tx.delivery, command, onPull})
}

func (w *Workers) command(ctx context.Context, job *river.Job[commandArgs]) error {
	log := w.Log.With().Str("job", job.Kind).Str("delivery", job.Args.Delivery).Str("repository", job.Args.Repo.FullName()).Logger()
	err := w.obey(log.WithContext(ctx), job.Args)
	if later := w.postpone(ctx, job.JobRow, err); later != nil {
		return later
	} else if forge.Permanent(err) {
		log.Warn().Err(err).Msg("A comment's command was not carried out")
		return nil
	} else if err != nil {
		return errors.New(w.explain(err))
	}
	return nil
}

// obey starts the work that a comment asks for, if its author could push to the repository.
func (w *Workers) obey(ctx context.Context, args commandArgs) error {
	if installed, err := w.Store.HasRepo(ctx, args.Repo.ID); !installed {
		return err
	} else if allowed, err := w.Forge.CanWrite(ctx, args.Repo, args.Command.By); !allowed {
		return err
	}
	asked := store.Task{Repo: args.Repo, Event: store.Comment, Subject: store.Subject{Command: &args.Command}}
	var err error
	if args.OnPull {
		var pull forge.Pull
		if pull, err = w.Forge.Pull(ctx, args.Repo, args.Command.Issue); err == nil && !pull.Open {
			return forge.Refusal("the pull request is closed")
		}
		asked.Commit, asked.Pull, asked.Branch, asked.BaseBranch = pull.Head, pull.Number, pull.Branch, pull.BaseBranch
	} else {
		asked.Branch, asked.Commit, err = w.Forge.DefaultHead(ctx, args.Repo)
	}
	if err != nil {
		return err
	}
	return w.transact(ctx, func(tx *Tx) error {
		tx.delivery = args.Delivery
		tasks, err := tx.TasksAt(ctx, asked.Repo.ID, asked.Commit)
		if err != nil {
			return err
		}
		failures := newestOfEachSort(slices.DeleteFunc(tasks, func(t *store.Task) bool { return t.Failure == nil || t.Superseded || t.Lane() != asked.Lane() }))
		if args.Command.Task != "" || len(failures) == 0 {
			return tx.Start(ctx, asked)
		}
		for _, failure := range failures {
			failure.Repo, failure.Command, failure.Rerun = args.Repo, &args.Command, false
			if err := tx.Start(ctx, *failure); err != nil {
				return err
			}
		}
		return nil
	})
}
