package admit

import (
	"context"
	"slices"

	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

// Command starts the task that a comment asks for, if its author could push to the repository.
// A comment that cannot be obeyed, such as one on a closed pull request, is no failure of the App's.
func (g *Gate) Command(ctx context.Context, comment args.Command) error {
	err := g.obey(ctx, comment)
	if forge.IsPermanent(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("A comment's command was not carried out")
		return nil
	}
	return err
}

func (g *Gate) obey(ctx context.Context, comment args.Command) error {
	if installed, err := g.Store.HasRepo(ctx, comment.Repo.ID); !installed {
		return err
	}
	if allowed, err := g.Forge.CanWrite(ctx, comment.Repo, comment.Command.By); !allowed {
		return err
	}
	asked, err := g.taskFor(ctx, comment)
	if err != nil {
		return err
	}
	return g.Queue.Transact(ctx, func(tx *queue.Tx) error {
		failures, err := failuresToRepeat(ctx, tx, &asked)
		if err != nil {
			return err
		}
		if len(failures) == 0 {
			return tx.Start(ctx, asked)
		}
		for _, t := range failures {
			t.Repo, t.Delivery, t.Command, t.Rerun = asked.Repo, asked.Delivery, asked.Command, false
			if err := tx.Start(ctx, *t); err != nil {
				return err
			}
		}
		return nil
	})
}

// taskFor finds the commit that a comment is about: its pull request's head, or else the default branch's.
func (g *Gate) taskFor(ctx context.Context, comment args.Command) (t task.Task, err error) {
	t = task.Task{Kind: comment.WantedKind(), Event: task.IssueComment, Repo: comment.Repo, Delivery: comment.Delivery}
	t.Command = &comment.Command
	if !comment.OnPull {
		t.Branch, t.Commit, err = g.Forge.DefaultHead(ctx, comment.Repo)
		return t, err
	}
	pull, err := g.Forge.Pull(ctx, comment.Repo, comment.Command.Issue)
	if err != nil {
		return t, err
	}
	if !pull.Open {
		return t, forge.Refusal("the pull request is closed")
	}
	t.Commit, t.Pull, t.Branch, t.BaseBranch = pull.Head, pull.Number, pull.Branch, pull.BaseBranch
	return t, nil
}

// failuresToRepeat lists the earlier tasks of the same kind and commit that hold a failed run.
// A comment names no run, so it takes theirs.
func failuresToRepeat(ctx context.Context, tx *queue.Tx, asked *task.Task) ([]*task.Task, error) {
	tasks, err := tx.Store.TasksAt(ctx, asked.Repo.ID, asked.Commit)
	return task.WithoutRepeats(slices.DeleteFunc(tasks, func(t *task.Task) bool {
		sameWork := t.Kind == asked.Kind && t.Lane() == asked.Lane()
		return !sameWork || t.Failure == nil || t.Superseded
	})), err
}
