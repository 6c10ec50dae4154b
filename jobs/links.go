package jobs

import (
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
