package jobs

import (
	"context"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/engine/record"
)

// pageOf returns the dashboard's page of a task, opened at one check or at the newest. It is "" without a dashboard.
func (w *Workers) pageOf(task *store.Task, kind record.Kind) string {
	root := w.DashboardURL()
	switch {
	case root == "":
		return ""
	case kind == "":
		return root + "/tasks/" + task.Key
	}
	return root + "/tasks/" + task.Key + "?check=" + string(kind)
}

// FixPullDecided has a fix reviewed after a person merged or closed it, in case GitHub's own word of that is lost.
func (q Queue) FixPullDecided(ctx context.Context, repoID int64, pull int) error {
	return q.transact(ctx, func(tx *Tx) error { return tx.FixPullChanged(ctx, repoID, pull) })
}
