package publish

import (
	"context"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

// RerunFailed has GitHub run the failed jobs of a workflow run again. GitHub refuses while that run is under way.
func (p *Publisher) RerunFailed(ctx context.Context, repo task.Repo, run int64) error {
	return p.write(ctx, repo, ghapp.Permissions{"actions": "write"}, func(s session) error {
		_, err := s.Actions.RerunFailedJobsByID(ctx, s.owner, s.name, run)
		return err
	})
}
