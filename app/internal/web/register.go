package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/rs/zerolog"
	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/app/internal/vault"
	"github.com/pipeproof/pipeproof/config"
)

const (
	maxAppName      = 34
	manifestPurpose = "manifest"
)

var errRegistered = problem{http.StatusConflict, "This server already has an App."}

// registration is the state that GitHub hands back with its code.
type registration struct{ FormToken, URL, WebURL, APIURL string }

// handoffScreen posts the manifest to GitHub.
type handoffScreen struct{ Action, Manifest string }

func (handoffScreen) Title() string { return "On to GitHub" }

func (s *server) register(c *call) error {
	if s.GitHub.Settings().PrivateKey != "" {
		return errRegistered
	}
	wanted, err := s.readRegistration(c)
	if err != nil {
		return pageAfter(c, "setup", s.setup, err)
	}
	manifest, err := s.manifest(c, wanted.URL)
	if err != nil {
		return err
	}
	state, err := s.wrap(manifestPurpose, wanted)
	if err != nil {
		return err
	}
	action := wanted.WebURL
	if organisation := c.field("organisation"); organisation != "" {
		action += "/organizations/" + url.PathEscape(organisation)
	}
	// Browsers hold redirects to this too, and GitHub may send people on to single sign-on.
	c.w.Header().Set("Content-Security-Policy", policy+wanted.WebURL+" https:")
	return c.render("handoff", handoffScreen{action + "/settings/apps/new?state=" + state, string(manifest)}, problem{})
}

func (s *server) readRegistration(c *call) (r registration, err error) {
	r.FormToken = c.formToken()
	if r.URL, err = config.ParseOrigin(cmp.Or(s.Settings.URL, c.field("url"))); err != nil {
		return r, badInput("This server's address: %v.", err)
	}
	if r.WebURL, err = config.ParseOrigin(c.field("github")); err != nil {
		return r, badInput("GitHub's address: %v.", err)
	}
	r.APIURL = config.APIOf(r.WebURL)
	if r.WebURL == s.Settings.GitHub.WebURL {
		r.APIURL = s.Settings.GitHub.APIURL
	}
	if err := checkReachable(r.URL, r.WebURL); err != nil {
		return r, err
	}
	switch name := c.field("name"); {
	case name == "" || utf8.RuneCountInString(name) > maxAppName:
		return r, badInput("The App's name must have 1 to %d characters.", maxAppName)
	case strings.Trim(strings.ToLower(c.field("organisation")), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "":
		return r, badInput("Give the organisation as it stands in its address on GitHub, such as acme-corp.")
	}
	return r, nil
}

// manifest is app.yml with this server's addresses and the form's choices.
func (s *server) manifest(c *call, publicURL string) ([]byte, error) {
	var manifest map[string]any
	if err := yaml.Unmarshal(s.Manifest, &manifest); err != nil {
		return nil, err
	}
	manifest["name"], manifest["url"], manifest["public"] = c.field("name"), publicURL, c.field("public") != ""
	manifest["hook_attributes"] = map[string]any{"url": publicURL + s.WebhookRoute, "active": true}
	manifest["callback_urls"] = []string{publicURL + CallbackRoute}
	// The set-up cookie is for the address that this browser uses, which may be a private one.
	manifest["redirect_url"], manifest["setup_url"] = c.origin()+"/setup/callback", c.origin()+"/setup"
	if permissions, ok := manifest["default_permissions"].(map[string]any); ok && c.field("workflows") != "" {
		permissions["workflows"] = "write"
	}
	return json.Marshal(manifest)
}

// registered takes the new App's credentials, and leads on to installing it.
func (s *server) registered(c *call) error {
	var wanted registration
	if !s.unwrap(manifestPurpose, c.query("state"), &wanted) || !same(wanted.FormToken, c.formToken()) {
		return forbidden("This answer from GitHub is not for a set-up that began in this browser.")
	}
	if s.GitHub.Settings().PrivateKey != "" {
		return c.redirect("/setup")
	}
	app, err := s.GitHub.Convert(c.ctx, wanted.WebURL, wanted.APIURL, c.query("code"))
	if err != nil {
		return s.fromGitHub("get the App's credentials (reload this page within an hour to try again)", err)
	}
	if err := s.Vault.Change(c.ctx, func(contents *vault.Contents) error {
		if contents.GitHub.PrivateKey != "" {
			return errRegistered
		}
		contents.GitHub, contents.URL = app, wanted.URL
		return nil
	}); err != nil {
		return err
	}
	if err := c.audit(0, "registered the App", wanted.WebURL); err != nil {
		return err
	}
	profile, err := s.GitHub.Profile(c.ctx)
	if err != nil {
		return c.redirect("/setup") // which says what is wrong
	}
	// GitHub's first ping came before its secret was known here.
	if err := s.redeliverAll(c.ctx); err != nil {
		zerolog.Ctx(c.ctx).Warn().Err(err).Msg("GitHub's first ping could not be asked for again")
	}
	return c.redirect(profile.Page + "/installations/new")
}
