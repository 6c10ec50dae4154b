package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
)

func TestOneLegOfEachMatrixIsKept(t *testing.T) {
	const workflow = `
jobs:
  unit: {name: test (unit), strategy: {matrix: {go: [1, 2]}}}
  e2e: {name: test (e2e)}
  call: {name: docs (site), uses: ./.github/workflows/docs.yml}
  named: {name: 'lint (${{ matrix.tool }})'}
  build: {strategy: {matrix: {os: [windows, linux]}}}
`
	for name, c := range map[string]struct{ workflow, failed, want string }{
		"a matrix":                     {workflow, "build (1), build (2), vet", "build (1), vet"},
		"a leg that can be run":        {workflow, "build (Windows), build (macos-14), build (linux)", "build (linux)"},
		"no leg that can":              {workflow, "build (windows), vet", "vet, build (windows)"},
		"brackets in two jobs' names":  {workflow, "test (unit), test (e2e)", "test (unit), test (e2e)"},
		"a matrix of such a job":       {workflow, "test (unit) (1), test (unit) (2), test (e2e)", "test (unit) (1), test (e2e)"},
		"values in the job's own name": {workflow, "lint (a), lint (b)", "lint (a)"},
		"a called workflow":            {workflow, "docs (site) / a (1), docs (site) / a (2), docs (site) / b", "docs (site) / a (1), docs (site) / b"},
		"many repeated keys":           {strings.Repeat("a:\n", 80_000), "test (1), test (2)", "test (1)"},
		"a tolerated job":              {"jobs: {canary: {continue-on-error: true}}", "canary, test", "test, canary"},
		"a tolerated leg":              {"jobs: {test: {continue-on-error: '${{ matrix.new }}'}}", "test (new), test (old)", "test (new), test (old)"},
		"an unreadable workflow":       {"jobs: [", "test (1), test (2)", "test (1)"},
	} {
		var failed []forge.Job
		for job := range strings.SplitSeq(c.failed, ", ") {
			failed = append(failed, forge.Job{Name: job})
		}
		var kept []string
		for _, job := range jobsToRepair(failed, declaredJobs([]byte(c.workflow))) {
			kept = append(kept, job.Name)
		}
		assert.Equal(t, c.want, strings.Join(kept, ", "), name)
	}
}

func FuzzJobOfLeg(f *testing.F) {
	f.Add("jobs: {a: {name: test (unit)}}", "test (unit) (1)")
	f.Add("jobs: &a {b: *a}", "b (")
	f.Fuzz(func(t *testing.T, workflow, shown string) {
		assert.Equal(t, []forge.Job{{Name: shown}}, jobsToRepair([]forge.Job{{Name: shown}}, declaredJobs([]byte(workflow))))
	})
}

func TestWhichPatchesArePushed(t *testing.T) {
	unattended := config.Fixes{Unattended: true}
	for name, c := range map[string]struct {
		subject  task.Subject
		settings config.Fixes
		patch    Patch
		want     task.FixState
	}{
		"a fixer's":             {want: task.FixReady},
		"a model's":             {patch: Patch{ByModel: true}, want: task.FixWaiting},
		"a model's, unattended": {settings: unattended, patch: Patch{ByModel: true}, want: task.FixReady},
		"a new dependency":      {patch: Patch{AddsDependency: true}, want: task.FixWaiting},
		"for review":            {settings: unattended, patch: Patch{NeedsReview: true}, want: task.FixWaiting},
		"for the merge":         {patch: Patch{NeedsBase: true}, want: task.FixOffered},
		"a fork's pull request": {subject: task.Subject{Fork: true}, settings: unattended, want: task.FixOffered},
		"a fork's run":          {subject: task.Subject{Failure: &task.Run{HeadRepoID: 2}}, want: task.FixOffered},
		"Dependabot's":          {subject: task.Subject{Author: task.Dependabot}, want: task.FixOffered},
		"rejected before":       {patch: Patch{Diff: "rejected"}, want: task.FixRefused},
	} {
		change := &Change{Task: &task.Task{Repo: task.Repo{ID: 1}, Subject: c.subject}, Settings: config.Repo{Fixes: c.settings}}
		assert.Equal(t, c.want, change.NewFix(c.patch, []string{"rejected"}).State, name)
	}
}
