package runner

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// CommandWorkflow wraps a command in a job, so that it runs like any other.
func CommandWorkflow(command string) (*pipeline.Workflow, error) {
	run, err := json.Marshal(strings.ReplaceAll(command, "${{", "${{ '${{' }}"))
	if err != nil {
		return nil, err
	}
	return pipeline.ReadWorkflow("command", fmt.Appendf(nil, `on: push
jobs:
  command:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: %s
`, run))
}

// NoSuchJob is the error that lists the jobs that could have been meant.
func NoSuchJob(workflows []*pipeline.Workflow, job string) error {
	var ids []string
	for _, workflow := range workflows {
		for _, job := range workflow.Jobs {
			ids = append(ids, job.ID)
		}
	}
	return fmt.Errorf("there is no job %q; the jobs are: %s", job, strings.Join(ids, ", "))
}
