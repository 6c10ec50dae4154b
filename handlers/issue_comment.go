package handlers

import (
	"context"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/jobs"
)

// issueComment takes "/pipeproof fix" and "/pipeproof solve NAME". Only a comment's
// first line counts, so that quoting a command does not give it.
func issueComment(ctx context.Context, tx *jobs.Tx, e *github.IssueCommentEvent) error {
	comment, issue := e.GetComment(), e.GetIssue()
	task, ok := readCommand(comment.GetBody())
	if !ok || e.GetAction() != "created" || !namePattern.MatchString(comment.GetUser().GetLogin()) || issue.GetNumber() <= 0 {
		return nil
	}
	repo := repoOf(e.Installation, e.Repo)
	if err := checkRepo(repo); err != nil {
		return err
	}
	command := store.Command{By: comment.GetUser().GetLogin(), Issue: issue.GetNumber(), Comment: comment.GetID(), Task: task}
	return tx.Command(ctx, repo, command, issue.IsPullRequest())
}

// readCommand returns the task to solve, or "" for a fix.
func readCommand(body string) (task string, ok bool) {
	const maxName = 100
	line, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
	switch words := strings.Fields(line); {
	case len(words) < 2 || words[0] != "/pipeproof":
		return "", false
	case words[1] == "solve" && len(words) > 2:
		return words[2], len(words[2]) <= maxName && namePattern.MatchString(words[2])
	default:
		return "", words[1] == "fix"
	}
}
