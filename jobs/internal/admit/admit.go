// Package admit decides which tasks start: those of an event whose commit is still
// the newest, and those that a maintainer asks for with a button or a comment.
package admit

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/policy"
	"github.com/pipeproof/pipeproof/app/publish"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/app/timescale"
	"github.com/pipeproof/pipeproof/engine/report/markdown"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	// apiLag is how long GitHub's API may show the old head after a push.
	apiLag = 10 * time.Second
	// announceDelay lets a quick audit end before its check is created, which saves a write and its token.
	announceDelay = time.Second
)

// Gate admits tasks.
type Gate struct {
	Store     *store.Store
	Queue     *queue.Queue
	Forge     *forge.Forge
	Publisher *publish.Publisher
	Waits     timescale.Factor
}

// Admit makes a task's checks appear and starts its work, unless its commit has been replaced.
// Events can arrive late and out of order, so GitHub is asked which commit is the newest.
func (g *Gate) Admit(ctx context.Context, t *task.Task, received time.Time) error {
	if duplicate, err := g.isDuplicateFailure(ctx, t); err != nil {
		return err
	} else if duplicate {
		return g.Queue.Transact(ctx, func(tx *queue.Tx) error { return tx.Supersede(ctx, t, "Another run had the same failure.") })
	}
	head, err := policy.CurrentHead(ctx, g.Forge, t)
	if err != nil {
		return err
	}
	isHead := head == t.Commit
	apiIsBehind := head != "" && head == t.Before // just after a push
	anyCommitWillDo := t.Rerun || t.Kind.Traits().StartsOnOldCommit || t.OutlivesPushes()
	wanted := isHead || apiIsBehind || anyCommitWillDo
	if !wanted {
		if wait, err := g.mayBecomeHead(ctx, t, head, received); err != nil {
			return err
		} else if wait {
			return river.JobSnooze(g.Waits.Of(timescale.FirstRetry))
		}
	}
	if t.Kind.Traits().Target != nil {
		atCommit, err := g.Store.TasksAt(ctx, t.Repo.ID, t.Commit)
		if err != nil {
			return err
		}
		t.NameChecks(atCommit)
	}
	return g.Queue.Transact(ctx, func(tx *queue.Tx) error {
		if err := tx.Store.SaveSubject(ctx, t); err != nil {
			return err
		}
		if !wanted {
			return tx.Supersede(ctx, t, "This commit has been replaced.")
		}
		if isHead {
			if err := cancelOlder(ctx, tx, t); err != nil {
				return err
			}
		}
		announce := args.Publish{ForTask: args.For(t), NotBefore: time.Now().Add(g.Waits.Of(announceDelay))}
		return tx.Enqueue(ctx, announce, args.Work{ForTask: args.For(t), Of: t.Kind})
	})
}

// isDuplicateFailure finds a failed run's pull request, and so its lane, and
// reports whether another task in that lane has the same failure.
func (g *Gate) isDuplicateFailure(ctx context.Context, t *task.Task) (bool, error) {
	if t.Failure == nil {
		return false, nil
	}
	if err := policy.FindPull(ctx, g.Forge, t); err != nil {
		return false, err
	}
	personAsked := t.IsRepeat() || t.Command != nil
	if personAsked {
		return false, nil
	}
	first, err := g.Store.ClaimFailure(ctx, t)
	return !first, err
}

// mayBecomeHead reports whether the API may be several pushes behind, so that it is worth asking again.
func (g *Gate) mayBecomeHead(ctx context.Context, t *task.Task, shownHead string, received time.Time) (bool, error) {
	laneIsGone := shownHead == ""
	// A workflow takes long enough to fail that the API has caught up.
	justPushed := t.Failure == nil && time.Since(received) < g.Waits.Of(apiLag)
	if laneIsGone || !justPushed {
		return false, nil
	}
	atShownHead, err := g.Store.TasksAt(ctx, t.Repo.ID, shownHead)
	shownHeadIsNewer := len(atShownHead) > 0 && atShownHead[0].ID >= t.ID
	return !shownHeadIsNewer, err
}

func cancelOlder(ctx context.Context, tx *queue.Tx, t *task.Task) error {
	others, err := tx.Store.UnfinishedInLane(ctx, t.Repo.ID, t.Lane())
	if err != nil {
		return err
	}
	replaced := slices.DeleteFunc(others, func(other *task.Task) bool {
		return other.ID > t.ID || other.Commit == t.Commit || other.OutlivesPushes()
	})
	return tx.Cancel(ctx, replaced, "A newer commit, "+markdown.Code(markdown.Short(t.Commit))+", replaced this one.")
}
