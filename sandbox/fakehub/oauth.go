package fakehub

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// grant is a person's consent, waiting to be traded for a token.
type grant struct{ login, callback, challenge string }

// SetCallbackURL says where people return after signing in, for an App that was not registered from a manifest.
func (h *Hub) SetCallbackURL(address string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.registration.CallbackURLs = []string{address}
}

// authorizePage has a button for each person, since the hub knows no passwords.
func (h *Hub) authorizePage(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	query, callbacks := r.URL.Query(), h.registration.CallbackURLs
	if query.Get("client_id") != ClientID || len(callbacks) == 0 {
		http.NotFound(w, r)
		return
	}
	callback := cmp.Or(query.Get("redirect_uri"), callbacks[0])
	if !slices.Contains(callbacks, callback) {
		http.Error(w, "The redirect_uri is not associated with this application.", http.StatusBadRequest)
		return
	}
	if login := r.PostFormValue("choice"); login != "" {
		code := rand.Text()
		h.grants[code] = grant{login, callback, query.Get("code_challenge")}
		sendBack(w, r, callback, url.Values{"code": {code}, "state": {query.Get("state")}})
		return
	}
	logins := map[string]string{Maintainer: ""}
	for _, repo := range h.repos {
		maps.Copy(logins, repo.roles)
	}
	ask(w, http.StatusOK, "Authorize Pipeproof as", slices.Sorted(maps.Keys(logins))...)
}

// tradeCode answers a refusal with 200 and a form, as GitHub does.
func (h *Hub) tradeCode(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	granted, known := h.grants[r.FormValue("code")]
	delete(h.grants, r.FormValue("code"))
	proof := sha256.Sum256([]byte(r.FormValue("code_verifier")))
	answer := url.Values{}
	switch {
	case r.FormValue("client_id") != ClientID || r.FormValue("client_secret") != h.ClientSecret:
		answer.Set("error", "incorrect_client_credentials")
	case !known || granted.challenge != "" && granted.challenge != base64.RawURLEncoding.EncodeToString(proof[:]):
		answer.Set("error", "bad_verification_code")
	case cmp.Or(r.FormValue("redirect_uri"), granted.callback) != granted.callback:
		answer.Set("error", "redirect_uri_mismatch")
	default:
		token := "ghu_" + rand.Text()
		h.people[token] = granted.login
		answer = url.Values{"access_token": {token}, "token_type": {"bearer"}, "expires_in": {"28800"}}
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	_, _ = io.WriteString(w, answer.Encode()) // the client may have gone
}
