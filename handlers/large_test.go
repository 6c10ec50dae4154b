package handlers_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/handlers"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

func TestThousandsOfRepositoriesAreStoredAndRemovedInAFewRoundTrips(t *testing.T) {
	t.Parallel()
	const repositories, few = 5000, 30
	listed := make([]map[string]any, repositories)
	for i := range listed {
		listed[i] = map[string]any{"id": i + 1, "name": fmt.Sprint("repo", i), "private": true}
	}
	pooler := apptest.StartPooler(t, apptest.Database(t))
	in := newIntakeOn(t, pooler.URL, secret)
	roundTripsOf := func(event, action, field string) int {
		before := pooler.RoundTrips()
		in.deliver(event, example(t, event, `"action": "`+action+`"`, map[string]any{field: listed}))
		return pooler.RoundTrips() - before
	}

	assert.Less(t, roundTripsOf("installation", "created", "repositories"), few)
	assert.Equal(t, repositories, in.count("repositories"))
	assert.Equal(t, repositories, in.count("river_job WHERE kind = 'survey'"))

	assert.Less(t, roundTripsOf("installation_repositories", "removed", "repositories_removed"), few)
	assert.Zero(t, in.count("repositories"))
}

// It counts the whole process's allocations, and so runs alone.
func TestWronglySignedPayloadsAreNotHeldInMemory(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	handler := handlers.New(nil, func() []string { return []string{secret} })
	in := &intake{t: t, handler: handler}
	payload := bytes.Repeat([]byte(" "), 8<<20)
	requests := make([]*http.Request, 4)
	for i := range requests {
		requests[i] = signed("push", fmt.Sprint(i), payload)
		requests[i].Header.Set("X-Hub-Signature-256", fakehub.Signature("another secret", nil))
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var sending sync.WaitGroup
	for _, request := range requests {
		sending.Go(func() { assert.Equal(t, http.StatusUnauthorized, in.serve(request)) })
	}
	sending.Wait()
	runtime.ReadMemStats(&after)

	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(payload)/4), "all of them together take less than a part of one")
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}
