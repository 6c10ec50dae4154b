// Package fakehub is a local GitHub for previews, the demo and tests. It serves
// real git repositories and the part of the REST API that the App uses, and sends
// signed webhooks. It checks App JWTs, holds each token to its repositories and
// permissions, and keeps GitHub's size limits and paging.
//
// It is the binary's own and promises no stable API.
package fakehub

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

// The App that every hub knows, and the people who act on it.
const (
	AppID      = 4242
	ClientID   = "Iv23local"
	Bot        = appSlug + "[bot]"
	Maintainer = "maintainer" // administers every repository, until [Repo.SetRole] says otherwise
	Dependabot = "dependabot[bot]"

	appSlug = "pipeproof"
)

// Options configure a [Hub].
type Options struct {
	// Dir holds the git repositories.
	Dir string
	// Permissions are what installations grant the App.
	Permissions map[string]string
	// Key is the App's key. Nil generates one.
	Key *rsa.PrivateKey
	// Chaos, when set, may give a fault for any REST request. The hub is locked meanwhile.
	Chaos func() *Fault
	// Unkind turns on more of GitHub's ways.
	Unkind Unkindness
	// Observe is told of every REST request and its reply.
	Observe func(Exchange)
	// Pushed, when set, lets git push, and is told of each ref that a push names.
	Pushed func(RefUpdate)
}

// Hub is a running local GitHub.
type Hub struct {
	// URL is the root of both the API and the git repositories.
	URL           string
	WebhookSecret string
	ClientSecret  string

	options  Options
	server   *http.Server
	webhooks *http.Client

	mu            sync.Mutex
	lastID        int64
	webhookURL    string
	installations map[string]int64 // by owner
	repos         map[string]*Repo // by full name
	tokens        []*Token
	logs          map[string]string // by the secret part of a download link
	faults        []*Fault
	deliveries    []*delivery
	registration  registration
	// grants are OAuth codes, and people the logins behind their tokens.
	grants map[string]grant
	people map[string]string
	// requests counts, by owner, those that the rate limit has been charged since started.
	requests map[string]int
	started  time.Time
}

// Start serves a hub on a free loopback port.
func Start(options Options) (*Hub, error) {
	if options.Key == nil {
		var err error
		if options.Key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
			return nil, fmt.Errorf("generate the App's key: %w", err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the local GitHub: %w", err)
	}
	hub := &Hub{
		URL:           "http://" + listener.Addr().String(),
		WebhookSecret: rand.Text(),
		options:       options,
		webhooks:      &http.Client{Timeout: webhookDeadline, Transport: &http.Transport{}},
		lastID:        1000,
		installations: map[string]int64{},
		repos:         map[string]*Repo{},
		logs:          map[string]string{},
		grants:        map[string]grant{},
		people:        map[string]string{},
		ClientSecret:  rand.Text(),
		requests:      map[string]int{},
		started:       time.Now(),
	}
	hub.SetPermissions(options.Permissions)
	hub.server = &http.Server{Handler: hub.handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = hub.server.Serve(listener) }() // returns only when Close is called
	return hub, nil
}

// Close stops the hub. Its folder is the caller's to remove.
func (h *Hub) Close() error {
	h.webhooks.CloseIdleConnections()
	return h.server.Close()
}

// PrivateKey returns the App's key as GitHub hands it out.
func (h *Hub) PrivateKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(h.options.Key)}))
}

// DeliverThrough sends events through a transport, such as one that trusts a test's certificate. Call it before the first.
func (h *Hub) DeliverThrough(transport http.RoundTripper) {
	h.webhooks.Transport = transport
}

// SetWebhookURL says where events are delivered.
func (h *Hub) SetWebhookURL(url string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.webhookURL = url
}

// SetPermissions replaces what installations grant the App.
func (h *Hub) SetPermissions(permissions map[string]string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.options.Permissions = map[string]string{"metadata": "read"}
	maps.Copy(h.options.Permissions, permissions)
}

func (h *Hub) nextID() int64 {
	h.lastID++
	return h.lastID
}
