// Package hubtest starts a local GitHub for a test, and holds every request to
// it and every reply from it to GitHub's published OpenAPI description. It is
// the binary's own and promises no stable API.
package hubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// Key is the App's key on every hub, since generating one is slow.
var Key = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// Hub is a local GitHub that remembers its traffic.
type Hub struct {
	*fakehub.Hub

	mu        sync.Mutex
	exchanges []fakehub.Exchange
}

// Start serves a hub until the test ends, and then validates its traffic.
func Start(t *testing.T, permissions map[string]string) *Hub {
	t.Helper()
	hub := &Hub{}
	var err error
	hub.Hub, err = fakehub.Start(fakehub.Options{Dir: t.TempDir(), Permissions: permissions, Key: Key(), Observe: hub.observe})
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, hub.Close())
		for _, exchange := range hub.Exchanges() {
			if err := Validate(exchange); err != nil {
				t.Errorf("%s %s does not fit GitHub's description: %v", exchange.Request.Method, exchange.Request.URL, err)
			}
		}
	})
	return hub
}

func (h *Hub) observe(exchange fakehub.Exchange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	exchange.Header = exchange.Header.Clone()
	h.exchanges = append(h.exchanges, exchange)
}

// Exchanges returns the REST traffic so far.
func (h *Hub) Exchanges() []fakehub.Exchange {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.exchanges)
}

// Examples returns GitHub's published example payloads, by event.
var Examples = sync.OnceValues(func() (map[string][]json.RawMessage, error) {
	var events []struct {
		Name     string
		Examples []json.RawMessage
	}
	if err := readPackage("@octokit/webhooks-examples/api.github.com/index.json", &events); err != nil {
		return nil, err
	}
	examples := map[string][]json.RawMessage{}
	for _, event := range events {
		examples[event.Name] = event.Examples
	}
	return examples, nil
})

// readPackage decodes a file of an npm package in the checkout's .tools folder.
func readPackage(file string, into any) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if data, err := os.ReadFile(filepath.Join(dir, ".tools", "node_modules", file)); err == nil {
			return json.Unmarshal(data, into)
		}
	}
	return fmt.Errorf("%s is not in .tools/node_modules: run .ci/setup to install it", file)
}
