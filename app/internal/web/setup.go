package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/auth"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
)

const setupLife = 24 * time.Hour

var errNoSetupLink = forbidden("Set-up needs the link that the server printed when it started. A link works once: restart the server to get another.")

// SetupLink returns a link that lets one browser in to the set-up page.
func SetupLink(ctx context.Context, db *auth.Store, origin string) (string, error) {
	secret, err := db.NewSetupLink(ctx, setupLife)
	return origin + "/setup?token=" + secret, err
}

type setupScreen struct {
	// Registered is set once there is an App. Until then the page is a form, which starts with these addresses.
	Registered     bool
	URL, GitHubURL string
	FixedURL       bool

	App ghapp.Profile
	// Trouble says why GitHub could not be asked.
	Trouble     string
	Undelivered []ghapp.Delivery
	dashboard.Vitals
	Fleet                   dashboard.Fleet
	AuditCheck, AttackCheck string
}

func (setupScreen) Title() string { return "Set up" }

func (s setupScreen) refreshEvery() time.Duration {
	if !s.Registered {
		return 0
	}
	// Each look costs a request to GitHub.
	if s.LastWebhook != nil && s.Installations > 0 && s.Fleet.Audited == s.Fleet.Repositories && len(s.Undelivered) == 0 {
		return time.Minute
	}
	return 2 * liveRefresh
}

// enterSetup trades a link for a cookie, so that the link's secret leaves the address bar.
func (s *server) enterSetup(c *call) error {
	good, err := s.Auth.UseSetupLink(c.ctx, c.query("token"))
	if err != nil {
		return err
	}
	if !good {
		if err := c.viewer.requireAudience(installers); err != nil {
			return err
		}
		return pageAfter(c, "setup", s.setup, nil)
	}
	cookie, err := s.Auth.NewSession(c.ctx, auth.Session{Kind: auth.SetupSession}, setupLife)
	if err != nil {
		return err
	}
	c.setCookie(setupCookie, cookie, setupLife)
	if c.query("then") == "sign-in" {
		return c.redirect("/auth/start")
	}
	return c.redirect("/setup")
}

func (s *server) setup(c *call) (screen setupScreen, err error) {
	app := s.GitHub.Settings()
	screen = setupScreen{
		Registered: app.PrivateKey != "", URL: cmp.Or(s.Vault.URL(), c.origin()), GitHubURL: app.WebURL, FixedURL: s.Settings.URL != "",
		AuditCheck: task.CheckName(record.KindAudit), AttackCheck: task.CheckName(record.KindAttack),
	}
	if !screen.Registered {
		return screen, nil
	}
	screen.App, err = s.GitHub.Profile(c.ctx)
	if err == nil {
		screen.Undelivered, err = s.GitHub.Undelivered(c.ctx)
	}
	if err != nil {
		screen.Trouble = s.fromGitHub("ask GitHub about the App", err).Error()
	}
	if screen.Vitals, err = s.Dashboard.Vitals(c.ctx); err != nil {
		return screen, err
	}
	screen.Fleet, err = s.Dashboard.Fleet(c.ctx, store.Scope{All: true})
	return screen, err
}

// changeAddress mends a mistyped public address. GitHub has no API for an App's callback address, so the page says where to change that.
func (s *server) changeAddress(c *call) error {
	address, err := s.redirectWebhooks(c)
	if err != nil {
		return pageAfter(c, "setup", s.setup, err)
	}
	if err := s.Vault.Change(c.ctx, func(contents *vault.Contents) error { contents.URL = address; return nil }); err != nil {
		return err
	}
	if err := c.audit(0, "changed the public address", address); err != nil {
		return err
	}
	return c.redirect("/setup?done=address")
}

// redirectWebhooks gives GitHub the form's address, and returns it.
func (s *server) redirectWebhooks(c *call) (string, error) {
	if s.Settings.URL != "" {
		return "", problem{http.StatusConflict, "PIPEPROOF_URL sets this server's address. Change it there."}
	}
	address, err := config.ParseOrigin(c.field("url"))
	if err != nil {
		return "", badInput("This server's address: %v.", err)
	}
	if err := checkReachable(address, s.GitHub.Settings().WebURL); err != nil {
		return "", err
	}
	if err := s.GitHub.SetWebhookURL(c.ctx, address+s.WebhookRoute); err != nil {
		return "", s.fromGitHub("change the App's webhook address", err)
	}
	return address, nil
}

func (s *server) redeliver(c *call) error {
	if err := s.redeliverAll(c.ctx); err != nil {
		return pageAfter(c, "setup", s.setup, s.fromGitHub("have the webhooks sent again", err))
	}
	return c.redirect("/setup?done=redelivered")
}

func (s *server) redeliverAll(ctx context.Context) error {
	failed, err := s.GitHub.Undelivered(ctx)
	for _, delivery := range slices.Backward(failed) {
		if err := s.GitHub.Redeliver(ctx, delivery.ID); err != nil {
			return err
		}
	}
	return err
}

// becomeOperator carries the set-up cookie over to the public address, where GitHub returns from a sign-in.
func (s *server) becomeOperator(c *call) error {
	if c.viewer.setupCookie == "" {
		return c.redirect("/")
	}
	if s.GitHub.Settings().ClientID == "" {
		return problem{http.StatusConflict, "Register the App first."}
	}
	link, err := SetupLink(c.ctx, s.Auth, s.Vault.URL())
	if err != nil {
		return err
	}
	return c.redirect(link + "&then=sign-in")
}
