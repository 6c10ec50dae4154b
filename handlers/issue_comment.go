package handlers

import (
	"context"
	"strings"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/jobs/args"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

type issueCommentEvent struct {
	envelope
	Comment struct {
		ID   int64
		Body string
		User account
	}
	Issue struct {
		Number int
		Pull   *struct{} `json:"pull_request"`
	}
}

// issueComment takes "/pipeproof fix" and "/pipeproof solve NAME". Only a comment's
// first line counts, so that quoting a command does not give it.
func issueComment(ctx context.Context, in queue.Intake, e *issueCommentEvent) error {
	comment, issue := e.Comment, e.Issue
	kind, name := readCommand(comment.Body)
	if kind == "" || e.Action != "created" || !namePattern().MatchString(comment.User.Login) || issue.Number <= 0 {
		return nil
	}
	repo := e.repo()
	if err := checkRepo(repo); err != nil {
		return err
	}
	return in.Command(ctx, args.Command{
		Repo: repo, Wants: kind, OnPull: issue.Pull != nil,
		Command: task.Command{By: comment.User.Login, Issue: issue.Number, Comment: comment.ID, Task: name},
	})
}

// readCommand returns the kind of task that a comment asks for, or "". name is what to solve.
func readCommand(body string) (kind task.Kind, name string) {
	const maxName = 100
	line, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
	switch words := strings.Fields(line); {
	case len(words) < 2 || words[0] != "/pipeproof":
		return "", ""
	case words[1] == "fix":
		return task.Repair, ""
	case words[1] == "solve" && len(words) > 2 && len(words[2]) <= maxName && namePattern().MatchString(words[2]):
		return task.Solve, words[2]
	}
	return "", ""
}
