package handlers

import (
	"context"
	"strings"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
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
func issueComment(ctx context.Context, tx *jobs.Tx, e *issueCommentEvent) error {
	comment, issue := e.Comment, e.Issue
	task, ok := readCommand(comment.Body)
	if !ok || e.Action != "created" || !namePattern().MatchString(comment.User.Login) || issue.Number <= 0 {
		return nil
	}
	repo := e.repo()
	if err := checkRepo(repo); err != nil {
		return err
	}
	command := store.Command{By: comment.User.Login, Issue: issue.Number, Comment: comment.ID, Task: task}
	return tx.Command(ctx, repo, command, issue.Pull != nil)
}

// readCommand returns the task to solve, or "" for a fix.
func readCommand(body string) (task string, ok bool) {
	const maxName = 100
	line, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
	switch words := strings.Fields(line); {
	case len(words) < 2 || words[0] != "/pipeproof":
		return "", false
	case words[1] == "solve" && len(words) > 2:
		return words[2], len(words[2]) <= maxName && namePattern().MatchString(words[2])
	default:
		return "", words[1] == "fix"
	}
}
