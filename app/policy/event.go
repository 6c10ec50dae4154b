package policy

import (
	"context"
	"encoding/json"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
)

// failedEvent returns the fields of the event that started the failed run, so that a job that reads
// a title or a label fails here as it did there. It is nil for an event that has no such fields.
//
// An attack gets none of them. Its base must hear nothing that the author chose, and its head
// must get the same event as its base.
func (c *Change) failedEvent(ctx context.Context, f *forge.Forge, redactor *record.Redactor) (json.RawMessage, error) {
	type fields = map[string]any
	switch t := c.Task; {
	case t.Failure.Event == task.PullRequest && t.Pull != 0:
		pull, err := f.Pull(ctx, t.Repo, t.Pull)
		if err != nil {
			return nil, err
		}
		labels := []fields{}
		for _, name := range pull.Labels {
			labels = append(labels, fields{"name": name})
		}
		return json.Marshal(fields{"pull_request": fields{
			"title": redactor.Text(pull.Title), "body": redactor.Text(pull.Body), "labels": labels, "draft": pull.Draft, "user": fields{"login": pull.Author},
		}})
	case t.Failure.Event == task.Push:
		message, err := c.Mirror.Message(ctx, t.Commit)
		if err != nil {
			return nil, err
		}
		return json.Marshal(fields{"head_commit": fields{"message": redactor.Text(message)}})
	}
	return nil, nil
}
