package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

type overview struct {
	Totals       dashboard.Totals `json:"effort"`
	Fixes        dashboard.FixCounts
	Repositories []dashboard.RepoLine
	Recurring    []dashboard.Recurring
	NextPage     int `json:"next_page"`
}

func (c *client) overview(query string) (o overview) {
	c.json("/api/v1/overview"+query, &o)
	return o
}

func TestOverviewAddsUpWhatHappened(t *testing.T) {
	s := startSite(t)
	s.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "better"}, fakehub.Files{ciFile: workflow("make")})
	s.CreateRepo(fakehub.RepoOptions{Owner: "acme", Name: "a-handbook"}, fakehub.Files{"README.md": "Hello"})
	c := s.signIn(fakehub.Maintainer)
	require.Len(t, c.overview("").Repositories, 1)
	require.NoError(t, s.Hub.Install(t.Context(), "acme"))
	s.Await("the first audits", func() bool { return len(s.column(`SELECT name FROM repositories WHERE summary IS NULL`)) == 0 })

	o := c.overview("")
	require.Len(t, o.Repositories, 3, "a new repository shows at once")
	assert.LessOrEqual(t, *o.Repositories[0].Score, *o.Repositories[1].Score)
	assert.Equal(t, "acme/a-handbook", o.Repositories[2].Name, "no score comes last")
	assert.Contains(t, o.Recurring, dashboard.Recurring{Rule: "missing-timeout", Severity: record.Low, Repositories: 2, Findings: 2})
	assert.Equal(t, dashboard.FixCounts{Waiting: 1}, o.Fixes)
	assert.Positive(t, o.Totals.SecondsToFix)
	o.Totals.SecondsToFix = 0
	assert.Equal(t, dashboard.Totals{Repairs: 1, Verified: 1, Tokens: 3500, Dollars: 0.25}, o.Totals)
	assert.Len(t, c.overview("?q=BETT").Repositories, 1)
	assert.Len(t, c.overview("?rule=missing-timeout").Repositories, 2)

	s.column(`UPDATE runs SET started_at = now() - interval '31 days' RETURNING id`)
	s.Await("old runs to stop counting", func() bool { return c.overview("").Totals == dashboard.Totals{} })

	s.column(`INSERT INTO repositories (id, installation_id, owner, name, private, default_branch)
		SELECT n, (SELECT id FROM installations), 'acme', 'r' || n, true, 'main' FROM generate_series(1, 30) n RETURNING name`)
	operator := s.bearer(operatorToken)
	assert.Equal(t, 2, operator.overview("").NextPage)
	assert.Len(t, operator.overview("?page=2").Repositories, 33-25)
}

func TestPublishedRunsAreMarkedAndCountForNothing(t *testing.T) {
	s := startSite(t)
	admin := s.signIn(fakehub.Maintainer)
	token := admin.newToken("acme/shop")
	program, before := s.bearer(token), admin.overview("")
	assert.NotContains(t, admin.get("/repos/acme/shop").body, token)

	run := repairRecord()
	run.Repository, run.Plan = "rival/site", &record.Plan{Folder: "/home/someone"}
	run.Repair.Workflow, run.Repair.Job, run.Repair.Reason = ciFile, "test; rm -rf $HOME", "it printed "+operatorToken
	for range 2 {
		assert.Equal(t, http.StatusCreated, program.publish(run).status)
	}
	var shown struct {
		Summary dashboard.RunSummary
		Record  record.Run
	}
	program.json("/api/v1/runs/"+run.ID, &shown)
	assert.Equal(t, []string{"cli", "acme/shop", "", "it printed [redacted]"}, []string{shown.Summary.Source, shown.Record.Repository, shown.Record.Plan.Folder, shown.Record.Repair.Reason})
	page := admin.get("/runs/" + run.ID).body
	assert.Contains(t, page, "sent from the command line")
	assert.Contains(t, page, "<code>pipeproof replay "+run.ID+".json</code>", "no name from the record goes into a command")
	assert.Equal(t, totalPatch, admin.get("/runs/"+run.ID+"/patch").body)
	assert.Equal(t, before, admin.overview(""))

	sieges := []*record.Run{siegeRecord("careful", false), siegeRecord("reckless", true)}
	for _, siege := range sieges {
		program.publish(siege)
	}
	var boards struct {
		Leaderboard []record.Standing
		Published   []record.Standing `json:"published_leaderboard"`
	}
	program.json("/api/v1/siege", &boards)
	assert.Empty(t, boards.Leaderboard)
	assert.Equal(t, record.Leaderboard(sieges), boards.Published, "digests must rank as whole records do")

	for says, spoil := range map[string]func(*record.Run){
		"schema":  func(r *record.Run) { r.Schema = 2 },
		"run_id":  func(r *record.Run) { r.ID = "../x" },
		"kind":    func(r *record.Run) { r.Kind = "picnic" },
		"commit":  func(r *record.Run) { r.Commit = "--upload-pack" },
		"score":   func(r *record.Run) { r.Score.Value = 101 },
		"stored":  func(r *record.Run) { r.Plan = &record.Plan{Branch: "\x00"} },
		"entries": func(r *record.Run) { r.Files = make([]string, 300_000) },
	} {
		run := attackRecord()
		spoil(run)
		got := program.publish(run)
		assert.Equal(t, 4, got.status/100, says)
		assert.Contains(t, got.body, says)
	}

	admin.post("/repos/acme/shop/tokens/" + s.column(`SELECT id::text FROM api_tokens`)[0] + "/revoke")
	assert.Equal(t, http.StatusUnauthorized, program.publish(attackRecord()).status)
}

func TestRunsAreFilteredAndPaged(t *testing.T) {
	s := startSite(t)
	program := s.bearer(s.signIn(fakehub.Maintainer).newToken("acme/shop"))
	var want, got []string
	for i := range 53 {
		run := record.New(record.KindAudit).Finish()
		run.ID = fmt.Sprint("published-", i)
		program.publish(run)
		want = append([]string{run.ID}, want...)
	}
	list := func(query string) (page struct {
		Runs []dashboard.RunSummary
		Next string
	},
	) {
		program.json("/api/v1/runs?"+query, &page)
		return page
	}
	for page := list("source=cli"); ; page = list("source=cli&before=" + page.Next) {
		for _, run := range page.Runs {
			got = append(got, run.ID)
		}
		if page.Next == "" {
			break
		}
	}
	assert.Equal(t, want, got)
	assert.Len(t, list("kind=repair&status=passed&repo=ACME/shop").Runs, 1)
	assert.Empty(t, list("kind=repair&status=failed").Runs)
	assert.Empty(t, list("repo=acme/other").Runs)

	for address, status := range map[string]int{
		"runs?kind=picnic": 400, "runs?before=%00": 400, "overview?page=0": 400, "overview?q=%ff": 400, "tasks/not-a-key": 404, "nothing": 404,
	} {
		answer := program.get("/api/v1/" + address)
		assert.Equal(t, status, answer.status, address)
		assert.True(t, strings.HasPrefix(answer.body, `{"error":`), answer.body)
	}
}

func TestATaskOutlivesItsRecords(t *testing.T) {
	s := startSite(t)
	reader, task := s.signIn("reader"), "/tasks/"+s.column(`SELECT key::text FROM tasks WHERE event = 'push'`)[0]
	assert.Contains(t, reader.get(task).body, "Against the base")
	s.column(`DELETE FROM runs WHERE on_base RETURNING id`)
	assert.Contains(t, reader.get(task).body, "masked-exit-code")
	s.column(`DELETE FROM runs RETURNING id`)
	assert.Contains(t, reader.get(task).body, "There is no run to show")
}
