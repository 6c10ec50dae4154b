package fakehub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
)

// registration is the App's manifest, and how far its flow has come.
type registration struct {
	Name, URL    string
	Hook         struct{ URL string } `json:"hook_attributes"`
	RedirectURL  string               `json:"redirect_url"`
	CallbackURLs []string             `json:"callback_urls"`
	SetupURL     string               `json:"setup_url"`
	Permissions  map[string]string    `json:"default_permissions"`

	owner, code string
}

// Registered returns the account that the App was registered for, and the permissions that it asked for.
func (h *Hub) Registered() (owner string, permissions map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.registration.owner, h.registration.Permissions
}

// manifestPage takes a manifest, and registers it once the person agrees.
func (h *Hub) manifestPage(w http.ResponseWriter, r *http.Request) {
	if r.PostFormValue("choice") == "" {
		offered := registration{owner: cmp.Or(r.PathValue("org"), Maintainer)}
		if json.Unmarshal([]byte(r.PostFormValue("manifest")), &offered) != nil || offered.URL == "" || offered.Hook.URL == "" {
			http.Error(w, "The configuration does not appear to be a valid GitHub App manifest.", http.StatusUnprocessableEntity)
			return
		}
		h.mu.Lock()
		h.registration = offered
		h.mu.Unlock()
		ask(w, http.StatusOK, "Register "+offered.Name+" for "+offered.owner, "Create GitHub App")
		return
	}
	h.mu.Lock()
	h.registration.code = rand.Text()
	made := h.registration
	h.mu.Unlock()
	h.SetPermissions(made.Permissions)
	h.SetWebhookURL(made.Hook.URL)
	// The ping goes out before its receiver can know the secret.
	_ = h.Deliver(r.Context(), "ping", rand.Text(), []byte(`{"zen": "Keep it logically awesome.", "hook_id": 1}`))
	sendBack(w, r, made.RedirectURL, url.Values{"code": {made.code}, "state": {r.URL.Query().Get("state")}})
}

func (h *Hub) convertManifest(c *call) reply {
	if c.PathValue("code") != h.registration.code {
		return notFound()
	}
	h.registration.code = ""
	return reply{http.StatusCreated, with(h.appJSON(), object{
		"client_id": ClientID, "client_secret": h.ClientSecret, "webhook_secret": h.WebhookSecret, "pem": h.PrivateKey(),
	})}
}

func (h *Hub) installPage(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	owners, setupURL := ownersOf(h.reposWhere(func(*Repo) bool { return true })), h.registration.SetupURL
	owner := r.PostFormValue("choice")
	id := h.installations[owner]
	h.mu.Unlock()
	if id == 0 {
		ask(w, http.StatusOK, "Install Pipeproof on all repositories of", owners...)
		return
	}
	_ = h.Install(r.Context(), owner) // a failed delivery does not undo an installation
	sendBack(w, r, setupURL, url.Values{"installation_id": {fmt.Sprint(id)}, "setup_action": {"install"}})
}

// Install announces the App's installation on all of an owner's repositories.
func (h *Hub) Install(ctx context.Context, owner string) error {
	h.mu.Lock()
	var listed []object
	for _, repo := range h.reposWhere(func(r *Repo) bool { return r.Owner == owner }) {
		listed = append(listed, object{"id": repo.ID, "name": repo.Name, "full_name": repo.FullName(), "private": repo.Private})
	}
	payload, err := json.Marshal(object{"action": "created", "installation": h.installationJSON(owner), "repositories": listed, "sender": h.userJSON(Maintainer)})
	h.mu.Unlock()
	if err != nil {
		return err
	}
	return h.Deliver(ctx, "installation", rand.Text(), payload)
}
