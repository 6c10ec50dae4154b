package web

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"

	"github.com/pipeproof/pipeproof/app/store/auth"
)

const (
	signInCookie = "pipeproof_signin"
	signInLife   = 15 * time.Minute
)

type loginScreen struct {
	Next string
	// Registered is set once there is an App, and the others for each way to sign in.
	Registered, WithGitHub, WithToken bool
}

func (loginScreen) Title() string { return "Sign in" }

func (s *server) login(c *call) (loginScreen, error) {
	app := s.GitHub.Settings()
	return loginScreen{ownPath(c.FormValue("next")), app.PrivateKey != "", app.ClientID != "", s.Settings.OperatorToken != ""}, nil
}

// signIn is what a browser carries to GitHub and back.
type signIn struct{ State, Verifier, Next string }

// wrap makes text that only this server can read or write.
func (s *server) wrap(purpose string, value any) (string, error) {
	data, err := json.Marshal(value)
	return base64.RawURLEncoding.EncodeToString(s.Vault.Seal(purpose, data)), err
}

func (s *server) unwrap(purpose, text string, into any) bool {
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err == nil {
		data, err = s.Vault.Unseal(purpose, data)
	}
	return err == nil && json.Unmarshal(data, into) == nil
}

// CallbackRoute is where GitHub sends people back to after they have signed in.
const CallbackRoute = "/auth/callback"

func (s *server) callbackURL() string {
	if s.Vault.URL() == "" {
		return ""
	}
	return s.Vault.URL() + CallbackRoute
}

// cookieOfSignIn gives each tab's sign-in a cookie of its own.
func cookieOfSignIn(state string) string { return signInCookie + "_" + digest(state)[:8] }

func (s *server) startSignIn(c *call) error {
	if s.GitHub.Settings().ClientID == "" {
		return c.redirect("/login")
	}
	pending := signIn{rand.Text(), oauth2.GenerateVerifier(), ownPath(c.query("next"))}
	cookie, err := s.wrap(signInCookie, pending)
	if err != nil {
		return err
	}
	c.setCookie(cookieOfSignIn(pending.State), cookie, signInLife)
	return c.redirect(s.GitHub.SignInURL(s.callbackURL(), pending.State, pending.Verifier))
}

func (s *server) finishSignIn(c *call) error {
	var pending signIn
	cookie := cookieOfSignIn(c.query("state"))
	c.setCookie(cookie, "", -time.Second)
	if !s.unwrap(signInCookie, c.cookie(cookie), &pending) || !same(pending.State, c.query("state")) {
		return pageAfter(c, "login", s.login, badInput("That sign-in took too long, or began in another browser. Try again."))
	}
	if c.query("code") == "" {
		return pageAfter(c, "login", s.login, forbidden("GitHub did not authorise the sign-in."))
	}
	person, err := s.GitHub.SignIn(c.ctx, s.callbackURL(), c.query("code"), pending.Verifier)
	if err != nil {
		return pageAfter(c, "login", s.login, s.fromGitHub("sign you in", err))
	}
	if c.viewer.setupCookie != "" {
		c.viewer.Name = person.Login
		if err := s.Auth.AddOperator(c.ctx, person.ID, person.Login); err != nil {
			return err
		}
		c.setCookie(setupCookie, "", -time.Second)
		if err := c.audit(0, "became an operator", ""); err != nil {
			return err
		}
	}
	return s.beginSession(c, auth.Session{Kind: auth.PersonSession, UserID: person.ID, Login: person.Login}, person.Token.Secret, pending.Next)
}

func (s *server) signInWithToken(c *call) error {
	if !s.isOperatorToken(c.field("token")) {
		return pageAfter(c, "login", s.login, problem{http.StatusForbidden, "That is not the operator token."})
	}
	return s.beginSession(c, auth.Session{Kind: auth.OperatorSession}, c.field("token"), ownPath(c.field("next")))
}

func (s *server) beginSession(c *call, session auth.Session, token, next string) error {
	if err := s.Auth.EndSession(c.ctx, c.cookie(sessionCookie)); err != nil {
		return err
	}
	session.Sealed = s.Vault.Seal(sessionCookie, []byte(token))
	cookie, err := s.Auth.NewSession(c.ctx, session, sessionLife)
	if err != nil {
		return err
	}
	c.setCookie(sessionCookie, cookie, sessionLife)
	return c.redirect(next)
}

func (s *server) signOut(c *call) error { return s.endSession(c, "/login") }

func (s *server) signInAgain(c *call, next string) error {
	return s.endSession(c, "/login?done=withdrawn&next="+url.QueryEscape(next))
}

func (s *server) endSession(c *call, then string) error {
	if err := s.Auth.EndSession(c.ctx, c.cookie(sessionCookie)); err != nil {
		return err
	}
	c.setCookie(sessionCookie, "", -time.Second)
	return c.redirect(then)
}
