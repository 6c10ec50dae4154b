package jobs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// The rows are written as the first release writes them, into its own database, before that is migrated.
func TestJobsThatTheFirstReleaseQueuedAreWorked(t *testing.T) {
	released := apptest.RestoredDatabase(t, "../app/store/testdata/release-1.sql")
	w := start(t, &scripted{}, with(withSettings(tidyTask), "README.md", untidy))
	issue := w.Repo.AddIssue(fakehub.Issue{Title: "The README is untidy"})
	head := w.Repo.Head(t.Context(), "main")
	run := func(sql string, values ...any) []int64 { return apptest.Column[int64](t, released, sql, values...) }
	enqueue := func(kind, queue, arguments string) {
		run(`INSERT INTO river_job (kind, queue, args, max_attempts) VALUES ($1, $2, $3, 3)`, kind, queue, arguments)
	}
	addTask := func(event, subject string, checks ...string) (arguments string) {
		id := run(`INSERT INTO tasks (repository_id, delivery, event, lane, commit_sha, subject) VALUES ($1, 'guid', $2, 'branch/main', $3, $4) RETURNING id`,
			w.Repo.ID, event, head, subject)[0]
		run(`INSERT INTO checks (task_id, kind) SELECT $1, unnest($2::text[])`, id, checks)
		return fmt.Sprintf(`{"task_id": %d}`, id)
	}
	command := func(comment int, name string) string {
		return fmt.Sprintf(`{"by": %q, "issue": %d, "comment": %d, "task": %q}`, fakehub.Maintainer, issue, comment, name)
	}
	repo := fmt.Sprintf(`{"ID": %d, "InstallationID": %d, "Owner": "acme", "Name": "shop", "Private": true, "DefaultBranch": "main"}`, w.Repo.ID, w.Repo.InstallationID())
	run(`INSERT INTO installations VALUES ($1, 'acme') ON CONFLICT DO NOTHING`, w.Repo.InstallationID())
	run(`INSERT INTO repositories VALUES ($1, $2, 'acme', 'shop', true, 'main') ON CONFLICT (id) DO UPDATE SET installation_id = $2, owner = 'acme', name = 'shop'`,
		w.Repo.ID, w.Repo.InstallationID())
	run(`UPDATE repositories SET attack_due = 'infinity'`)
	enqueue("admit", "github", addTask("push", `{"branch": "main"}`, "audit", "attack"))
	enqueue("solve", "sandbox", addTask("issue_comment", `{"branch": "main", "command": `+command(1, "tidy")+`}`, "solve"))
	enqueue("repair", "sandbox", addTask("issue_comment", `{"branch": "main", "command": `+command(2, "")+`}`, "repair"))
	enqueue("command", "github", `{"repository": `+repo+`, "delivery": "guid", "on_pull": false, "command": `+command(3, "other")+`}`)
	enqueue("command", "github", `{"repository": `+repo+`, "delivery": "guid", "on_pull": false, "command": `+command(4, "")+`}`)

	w.Settings.DatabaseURL = released
	w.Restart()
	w.Await("every check", func() bool { return len(w.Repo.Activity().CheckRuns) == 6 })
	var titles []string
	for _, check := range w.Settle().CheckRuns {
		titles = append(titles, strings.TrimPrefix(check.Name, task.CheckPrefix)+": "+check.Title)
	}
	assert.Subset(t, titles, []string{"solve: A verified fix waits for approval", "solve (other): There is no such task", "repair: Nothing to fix"})
	assert.ElementsMatch(t, []string{"audit success", "attack success", "solve neutral", "solve (other) neutral", "repair neutral", "repair neutral"},
		conclusions(w.Settle(), head))
}
