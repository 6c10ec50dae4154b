package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func (s *site) decide(c *client, verb string, fields ...string) answer {
	got := c.post("/approvals/"+s.fixKey()+"/"+verb, fields...)
	s.Settle()
	return got
}

func TestRejectingRecordsWhyAndDropsThePatch(t *testing.T) {
	s := startSite(t)
	writer := s.signIn("writer")
	assert.Equal(t, http.StatusBadRequest, s.decide(writer, "reject").status, "it needs a reason")
	assert.Equal(t, http.StatusConflict, s.decide(writer, "merge").status)
	s.decide(writer, "reject", "reason", "The first price is a header")
	assert.Equal(t, http.StatusConflict, s.decide(writer, "approve").status)
	assert.Equal(t, []string{"writer rejected: The first price is a header"},
		s.column(`SELECT actor || ' ' || split_part(action, ' ', 1) || ': ' || detail FROM audit_log`))
	assert.Contains(t, s.Check(record.KindRepair).Summary, "The first price is a header")

	s.UpdatePull(s.pull, "add-discounts", fakehub.Files{"README.md": "Again"})
	s.failPull(s.pull)
	assert.Equal(t, dashboard.FixCounts{}, writer.overview("").Fixes, "the same patch does not wait again")
	assert.Empty(t, s.Repo.Activity().PullRequests)
	assert.Contains(t, writer.get("/approvals?show=past").body, "writer said: The first price is a header")
	assert.Equal(t, http.StatusConflict, s.decide(writer, "approve").status, "a rule's refusal is not tried again")
}

func TestMergingIsThePersonsOwnAct(t *testing.T) {
	s := startSite(t)
	writer := s.signIn("writer")
	s.decide(writer, "approve")
	require.Equal(t, dashboard.FixCounts{Open: 1}, writer.overview("").Fixes)

	s.Hub.Inject(fakehub.Fault{Route: "PUT /repos/{owner}/{repo}/pulls/{pull_number}/merge", Status: http.StatusForbidden, Times: 1})
	refused := s.decide(writer, "merge").body
	assert.Contains(t, refused, "Could not merge the pull request: GitHub answered 403")
	assert.Contains(t, refused, "is no longer a draft")
	assert.Equal(t, http.StatusSeeOther, s.decide(writer, "merge").status)
	pull := s.Repo.Activity().PullRequests[0]
	assert.Equal(t, "writer", pull.MergedBy)
	assert.Equal(t, 1, writer.overview("").Totals.Merged)
	assert.Contains(t, writer.get("/approvals?show=past").body, s.fixKey())
}

func TestAFixThatHasChangedCanBeClosedButNotMerged(t *testing.T) {
	s := startSite(t)
	writer := s.signIn("writer")
	s.decide(writer, "approve")
	pull := s.Repo.Activity().PullRequests[0]
	s.UpdatePull(pull.Number, pull.Head, fakehub.Files{"unseen.go": "package shop\n"})
	assert.Contains(t, s.decide(writer, "merge").body, "has changed since its patch was verified")
	s.decide(writer, "close")
	pull = s.Repo.Activity().PullRequests[0]
	assert.Equal(t, []string{"", "writer"}, []string{pull.MergedBy, pull.ClosedBy})
	assert.Equal(t, []string{string(task.FixClosed)}, s.column(`SELECT state FROM fixes`))
}

func TestAnApprovalThatGitHubRefusesSaysSoAndCanBeTriedAgain(t *testing.T) {
	s := startSite(t)
	writer := s.signIn("writer")
	s.Hub.Inject(fakehub.Fault{Route: "POST /repos/{owner}/{repo}/git/refs", Status: http.StatusUnprocessableEntity, Times: 1})
	page := writer.get(s.decide(writer, "approve").header.Get("Location")).body
	assert.NotContains(t, page, "Approved.")
	assert.Contains(t, page, "No pull request was opened")
	assert.Contains(t, page, "Try again")
	s.decide(writer, "approve")
	require.Len(t, s.Repo.Activity().PullRequests, 1)

	// Someone else merges it, and the webhook is lost.
	s.Hub.SetWebhookURL(s.App.URL + "/static/lost")
	maintainer := s.signIn(fakehub.Maintainer)
	s.decide(maintainer, "merge")
	for _, verb := range []string{"merge", "close"} {
		s.column(`UPDATE fixes SET state = 'opened' RETURNING state`)
		assert.Contains(t, s.decide(writer, verb).body, "Already merged by "+fakehub.Maintainer)
		assert.Equal(t, []string{string(task.FixMerged)}, s.column(`SELECT state FROM fixes`))
	}
	assert.Equal(t, []string{"writer approved", "writer approved", fakehub.Maintainer + " merged"},
		s.column(`SELECT actor || ' ' || split_part(action, ' ', 1) FROM audit_log ORDER BY seq`))
}
