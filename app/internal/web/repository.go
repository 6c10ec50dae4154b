package web

import (
	"errors"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/report"
)

const (
	chartScores  = 60
	flakeHistory = 200
	maxTokenName = 60
)

type repositoryScreen struct {
	Repository dashboard.RepoLine `json:"repository"`
	// BranchReport is nil until the first audit.
	BranchReport *store.BranchReport    `json:"standing"`
	Scores       []dashboard.ScorePoint `json:"scores"`
	Flaky        []record.FlakyTest     `json:"flaky_tests"`
	Runs         []dashboard.RunSummary `json:"runs"`
	Activity     []dashboard.AuditEntry `json:"activity"`
	// Tokens are listed for admins. NewToken is shown once.
	Tokens   []auth.APIToken `json:"-"`
	NewToken string          `json:"-"`
}

func (r repositoryScreen) Title() string { return r.Repository.Name }

func (r repositoryScreen) refreshEvery() time.Duration {
	if r.BranchReport == nil {
		return liveRefresh
	}
	return 6 * calmRefresh
}

// Chart draws the scores.
func (r repositoryScreen) Chart() []chartPoint { return scoreChart(r.Scores) }

// Findings groups the open ones.
func (r repositoryScreen) Findings(gitHub string) findingList {
	return listFindings(r.BranchReport.Findings, nil, blobURL(gitHub, r.Repository.Name, r.BranchReport.Commit))
}

func (s *server) namedRepo(c *call, scope store.Scope) (dashboard.RepoLine, error) {
	return s.Dashboard.RepoNamed(c.ctx, scope, c.PathValue("owner"), c.PathValue("name"))
}

func (s *server) repository(c *call) (r repositoryScreen, err error) {
	if r.Repository, err = s.namedRepo(c, c.viewer.scope); err != nil {
		return r, err
	}
	id := r.Repository.ID
	if r.BranchReport, err = s.Store.BranchReport(c.ctx, id); err != nil {
		return r, err
	}
	if r.Scores, err = s.Dashboard.Scores(c.ctx, id, chartScores); err != nil {
		return r, err
	}
	repairs, err := s.Dashboard.Digests(c.ctx, store.Only(id), record.KindRepair, store.FromApp, flakeHistory)
	if err != nil {
		return r, err
	}
	r.Flaky = append([]record.FlakyTest{}, record.FlakeHistory(repairs)...)
	if r.Runs, err = s.Dashboard.Runs(c.ctx, store.Only(id), dashboard.RunFilter{Limit: shortList}); err != nil {
		return r, err
	}
	r.Activity, err = s.Dashboard.AuditEntries(c.ctx, id, shortList)
	if err != nil || !c.viewer.CanAdminister(id) {
		return r, err
	}
	r.Tokens, err = s.Auth.APITokens(c.ctx, id)
	return r, err
}

func (s *server) badge(c *call) error {
	repo, err := s.namedRepo(c, store.Scope{All: true})
	if err != nil {
		return err
	}
	public := !repo.Private || repo.Badge
	visible := public || c.viewer.scope.Has(repo.ID, repo.Private)
	if repo.Score == nil || !visible {
		return errNotFound
	}
	if public {
		c.w.Header().Set("Cache-Control", "max-age=300")
	}
	score := record.Score{Value: *repo.Score, Grade: record.GradeOf(*repo.Score), StaticOnly: repo.Summary.Basis == store.StaticBasis}
	score.Partial = repo.Summary.Basis == store.PartialBasis
	c.send(http.StatusOK, "image/svg+xml", []byte(report.ScoreBadge(score)))
	return nil
}

func (s *server) administeredRepo(c *call) (dashboard.RepoLine, error) {
	repo, err := s.namedRepo(c, c.viewer.scope)
	if err != nil {
		return repo, err
	}
	return repo, s.require(c, ghapp.Admin, repo.ID, repo.Name)
}

func (s *server) setBadge(c *call) error {
	repo, err := s.administeredRepo(c)
	if err != nil {
		return err
	}
	public := c.field("public") != ""
	if err := s.Dashboard.SetBadge(c.ctx, repo.ID, public); err != nil {
		return err
	}
	if err := c.audit(repo.ID, "made the badge "+map[bool]string{true: "public", false: "private"}[public], ""); err != nil {
		return err
	}
	return c.redirect("/repos/" + repo.Name + "?done=badge")
}

func (s *server) createToken(c *call) error {
	repo, err := s.administeredRepo(c)
	if err != nil {
		return err
	}
	name := c.field("token_name")
	if name == "" || utf8.RuneCountInString(name) > maxTokenName {
		return pageAfter(c, "repository", s.repository, badInput("A token's name must have 1 to %d characters.", maxTokenName))
	}
	secret, err := s.Auth.NewAPIToken(c.ctx, repo.ID, name, c.viewer.Name)
	if errors.Is(err, store.ErrNotFound) {
		return pageAfter(c, "repository", s.repository, problem{http.StatusConflict, "A token of that name exists, so none was made. Revoke it, or choose another name."})
	} else if err != nil {
		return err
	}
	if err := c.audit(repo.ID, "created an API token", name); err != nil {
		return err
	}
	screen, err := s.repository(c)
	if err != nil {
		return err
	}
	screen.NewToken = secret
	return c.render("repository", screen, problem{})
}

func (s *server) revokeToken(c *call) error {
	repo, err := s.administeredRepo(c)
	if err != nil {
		return err
	}
	id, _ := strconv.ParseInt(c.PathValue("id"), 10, 64) // 0 names no token
	name, err := s.Auth.RevokeAPIToken(c.ctx, repo.ID, id)
	if errors.Is(err, store.ErrNotFound) {
		return c.redirect("/repos/" + repo.Name) // the form was sent twice
	} else if err != nil {
		return err
	}
	if err := c.audit(repo.ID, "revoked an API token", name); err != nil {
		return err
	}
	return c.redirect("/repos/" + repo.Name + "?done=revoked")
}
