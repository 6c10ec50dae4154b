package handlers_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/handlers"
	"github.com/pipeproof/pipeproof/jobs/queue"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
	"github.com/pipeproof/pipeproof/sandbox/fakehub/hubtest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

const secret = "a webhook secret"

// intake is the webhook route on a queue that nobody works.
type intake struct {
	t        *testing.T
	database string
	store    *store.Store
	handler  http.Handler
}

func newIntake(t *testing.T, secret string) *intake {
	t.Helper()
	return newIntakeOn(t, apptest.Database(t), secret)
}

func newIntakeOn(t *testing.T, database, secret string) *intake {
	t.Helper()
	in := &intake{t: t, database: database}
	var err error
	in.store, err = store.Open(t.Context(), in.database)
	require.NoError(t, err)
	t.Cleanup(in.store.Close)
	client, err := river.NewClient(riverpgxv5.New(in.store.Pool()), &river.Config{})
	require.NoError(t, err)
	in.handler = handlers.New(&queue.Queue{Store: in.store, River: client}, func() []string { return []string{secret} })
	return in
}

func signed(event, guid string, payload []byte) *http.Request {
	request := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(payload))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-GitHub-Delivery", guid)
	request.Header.Set("X-Hub-Signature-256", fakehub.Signature(secret, payload))
	return request
}

func (in *intake) serve(request *http.Request) int {
	response := httptest.NewRecorder()
	in.handler.ServeHTTP(response, request)
	return response.Code
}

func (in *intake) deliver(event string, payload []byte) {
	in.t.Helper()
	require.Equal(in.t, http.StatusOK, in.serve(signed(event, rand.Text(), payload)), event)
}

func (in *intake) count(from string) int {
	return apptest.Column[int](in.t, in.database, "SELECT count(*) FROM "+from)[0]
}

// example returns GitHub's first published payload that holds the text, with
// an installation, and with the fields at the dotted paths replaced.
func example(t testing.TB, event, text string, changes map[string]any) []byte {
	t.Helper()
	examples, err := hubtest.Examples()
	require.NoError(t, err)
	i := slices.IndexFunc(examples[event], func(raw json.RawMessage) bool { return bytes.Contains(raw, []byte(text)) })
	require.GreaterOrEqual(t, i, 0, "no example of %s has %s", event, text)
	var payload map[string]any
	require.NoError(t, json.Unmarshal(examples[event][i], &payload))
	if payload["installation"] == nil {
		payload["installation"] = map[string]any{}
	}
	payload["installation"].(map[string]any)["id"] = 7
	// A field is changed before the object that holds it is replaced.
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(changes))) {
		object, keys := payload, strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			object = object[key].(map[string]any)
		}
		object[keys[len(keys)-1]] = changes[path]
	}
	encoded, err := json.Marshal(payload)
	require.NoError(t, err)
	return encoded
}

const opened = `"action": "opened"`

func TestPublishedExamplesAreAllTaken(t *testing.T) {
	t.Parallel()
	examples, err := hubtest.Examples()
	require.NoError(t, err)
	in := newIntake(t, secret)
	for event, payloads := range examples {
		for i, payload := range payloads {
			status := in.serve(signed(event, fmt.Sprint(event, i), payload))
			assert.Contains(t, []int{http.StatusOK, http.StatusAccepted}, status, "%s %d", event, i)
		}
	}
	assert.Greater(t, in.count("deliveries"), 60)
	assert.Positive(t, in.count("river_job WHERE kind = 'admit'"))
}

func TestACustomPropertyMayHaveSeveralValues(t *testing.T) {
	t.Parallel()
	in := newIntake(t, secret)
	for _, event := range []string{"check_run", "check_suite", "issue_comment", "merge_group", "pull_request", "push", "repository", "workflow_run"} {
		in.deliver(event, example(t, event, "", map[string]any{"repository.custom_properties": map[string]any{"teams": []string{"web", "data"}}}))
	}
}

func TestWhatStartsATask(t *testing.T) {
	t.Parallel()
	type fields = map[string]any
	failed := func(more fields) fields {
		all := fields{
			"repository.id": 1, "workflow_run.head_repository.id": 1, "workflow_run.conclusion": "failure",
			"workflow_run.event": "push", "workflow_run.head_branch": "topic", "workflow_run.path": ".github/workflows/ci.yml",
		}
		maps.Copy(all, more)
		return all
	}
	const completed, master = `"action": "completed"`, `"ref": "refs/heads/master"`
	const rerequested = `"action": "rerequested"`
	pulls := []fields{{"number": 9, "head": fields{"sha": strings.Repeat("a", 40)}, "base": fields{"ref": "main", "repo": fields{"id": 1}}}}
	in := newIntake(t, secret)
	for _, c := range []struct {
		name, event, example string
		changes              fields
		want                 string
	}{
		{"opened", "pull_request", opened, nil, "pull/2"},
		{"reopened", "pull_request", `"action": "reopened"`, nil, "pull/2"},
		{"pushed to", "pull_request", `"action": "synchronize"`, nil, "pull/2"},
		{"given another base", "pull_request", opened, fields{"action": "edited", "changes": fields{"base": fields{}}}, "pull/2"},
		{"retitled", "pull_request", opened, fields{"action": "edited", "changes": fields{"title": fields{}}}, ""},
		{"labelled", "pull_request", `"action": "labeled"`, nil, ""},
		{"without an installation", "pull_request", opened, fields{"installation": nil}, ""},
		{"default branch", "push", master, nil, "branch/master"},
		{"another branch", "push", master, fields{"ref": "refs/heads/topic"}, ""},
		{"deletion", "push", master, fields{"deleted": true}, ""},
		{"tag", "push", "refs/tags/", nil, ""},
		{"queued", "merge_group", "pr-104", fields{"merge_group.head_ref": "refs/heads/q/pr-104-ab"}, "branch/q/pr-104-ab 104"},
		{"failed", "workflow_run", completed, failed(nil), "branch/topic .github/workflows/ci.yml"},
		{"long path", "workflow_run", completed, failed(fields{"workflow_run.path": "o/r/.github/workflows/b.yaml@main"}), "branch/topic .github/workflows/b.yaml"},
		{"passed", "workflow_run", completed, failed(fields{"workflow_run.conclusion": "success"}), ""},
		{"cancelled", "workflow_run", completed, failed(fields{"workflow_run.conclusion": "cancelled"}), ""},
		{"base's code", "workflow_run", completed, failed(fields{"workflow_run.event": "pull_request_target"}), ""},
		{"own branch", "workflow_run", completed, failed(fields{"workflow_run.head_branch": "pipeproof/fix-1"}), ""},
		{"queue's branch", "workflow_run", completed, failed(fields{"workflow_run.head_branch": "gh-readonly-queue/main/pr-1-a"}), ""},
		{"deleted fork", "workflow_run", completed, failed(fields{"workflow_run.head_repository": nil}), "fork/0/topic .github/workflows/ci.yml"},
		{"missed pull request", "check_suite", rerequested, fields{"repository.id": 1, "check_suite.head_sha": strings.Repeat("a", 40), "check_suite.pull_requests": pulls}, "pull/9"},
		{"unknown commit", "check_run", rerequested, fields{"check_run.pull_requests": nil}, ""},
	} {
		in.deliver(c.event, example(t, c.event, c.example, c.changes))
		started := apptest.Column[string](t, in.database, `
			DELETE FROM tasks t WHERE EXISTS (SELECT FROM river_job WHERE (args->>'task_id')::bigint = t.id)
			RETURNING concat_ws(' ', lane, subject#>>'{failure,workflow}', CASE event WHEN 'merge_group' THEN subject->>'pull' END)`)
		assert.Equal(t, c.want, strings.Join(started, ", "), "%s: %s", c.event, c.name)
	}
}

func TestDestroyedMergeGroupIsCancelled(t *testing.T) {
	t.Parallel()
	in := newIntake(t, secret)
	in.deliver("merge_group", example(t, "merge_group", "pr-104", nil))
	in.deliver("merge_group", example(t, "merge_group", "pr-104", map[string]any{"action": "destroyed"}))
	assert.Equal(t, 1, in.count("river_job WHERE kind = 'admit' AND state = 'cancelled'"))
	assert.Equal(t, 2, in.count("checks WHERE result->>'conclusion' = 'cancelled'"))
}

func TestInstallationsAreTracked(t *testing.T) {
	t.Parallel()
	in := newIntake(t, secret)
	repos := func(ids ...int) (list []map[string]any) {
		for _, id := range ids {
			list = append(list, map[string]any{"id": id, "name": fmt.Sprint("repo", id), "private": true})
		}
		return list
	}
	in.deliver("installation", example(t, "installation", `"action": "created"`, map[string]any{"repositories": repos(1, 2)}))
	in.deliver("installation_repositories", example(t, "installation_repositories", `"action": "added"`, map[string]any{"repositories_added": repos(3)}))
	in.deliver("installation_repositories", example(t, "installation_repositories", `"action": "removed"`, map[string]any{"repositories_removed": repos(1)}))
	assert.Equal(t, []int{2, 3}, apptest.Column[int](t, in.database, "SELECT id FROM repositories WHERE private AND owner <> '' ORDER BY id"))

	in.deliver("installation", example(t, "installation", `"action": "suspend"`, nil))
	assert.Equal(t, 1, in.count("installations WHERE suspended"))
	in.deliver("installation", example(t, "installation", `"action": "unsuspend"`, nil))
	assert.Zero(t, in.count("installations WHERE suspended"))
	in.deliver("installation", example(t, "installation", `"action": "deleted"`, nil))
	assert.Zero(t, in.count("installations")+in.count("repositories"))
}

func TestDuplicateDoesNothing(t *testing.T) {
	t.Parallel()
	in, payload := newIntake(t, secret), example(t, "pull_request", opened, nil)
	var deliveries sync.WaitGroup
	for range 8 {
		deliveries.Go(func() { assert.Equal(t, http.StatusOK, in.serve(signed("pull_request", "same", payload))) })
	}
	deliveries.Wait()
	assert.Equal(t, []int{1, 1, 1}, []int{in.count("deliveries"), in.count("tasks"), in.count("river_job")})
}

func TestFailedDeliveryDoesNotBlockItsRedelivery(t *testing.T) {
	t.Parallel()
	in, payload := newIntake(t, secret), example(t, "pull_request", opened, nil)
	apptest.Column[int](t, in.database, "ALTER TABLE river_job ADD CONSTRAINT closed CHECK (false)")
	assert.Equal(t, http.StatusServiceUnavailable, in.serve(signed("pull_request", "same", payload)))
	assert.Zero(t, in.count("deliveries")+in.count("tasks"))

	apptest.Column[int](t, in.database, "ALTER TABLE river_job DROP CONSTRAINT closed")
	assert.Equal(t, http.StatusOK, in.serve(signed("pull_request", "same", payload)))
	assert.Equal(t, 1, in.count("river_job"))
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	good := example(t, "pull_request", opened, nil)
	headers := func(pairs ...string) *http.Request {
		request := signed("pull_request", "guid", good)
		for pair := range slices.Chunk(pairs, 2) {
			request.Header.Set(pair[0], pair[1])
		}
		return request
	}
	body := func(payload []byte) *http.Request { return signed("pull_request", "guid", payload) }
	changed := func(path string, value any) *http.Request {
		return body(example(t, "pull_request", opened, map[string]any{path: value}))
	}
	old := hmac.New(sha1.New, []byte(secret))
	old.Write(good)
	huge := append(bytes.Repeat([]byte(" "), 25<<20), good...)
	chunked := body(huge)
	chunked.ContentLength, chunked.Body = -1, io.NopCloser(bytes.NewReader(huge))

	in := newIntake(t, secret)
	for name, c := range map[string]struct {
		request *http.Request
		want    int
	}{
		"unsigned":             {headers("X-Hub-Signature-256", ""), http.StatusUnauthorized},
		"SHA-1 only":           {headers("X-Hub-Signature-256", "", "X-Hub-Signature", "sha1="+hex.EncodeToString(old.Sum(nil))), http.StatusUnauthorized},
		"another secret":       {headers("X-Hub-Signature-256", fakehub.Signature("other", good)), http.StatusUnauthorized},
		"no event":             {headers("X-GitHub-Event", ""), http.StatusBadRequest},
		"no delivery":          {headers("X-GitHub-Delivery", ""), http.StatusBadRequest},
		"not JSON":             {headers("Content-Type", "text/plain"), http.StatusBadRequest},
		"cut short":            {body(good[:100]), http.StatusBadRequest},
		"null":                 {body([]byte("null")), http.StatusBadRequest},
		"a list":               {body([]byte("[]")), http.StatusBadRequest},
		"no repository":        {changed("repository", nil), http.StatusBadRequest},
		"no pull request":      {changed("pull_request", nil), http.StatusBadRequest},
		"option for a commit":  {changed("pull_request.head.sha", "--upload-pack=x"), http.StatusBadRequest},
		"NUL in a branch":      {changed("pull_request.head.ref", "a\x00"), http.StatusBadRequest},
		"oversized":            {body(huge), http.StatusRequestEntityTooLarge},
		"oversized, in chunks": {chunked, http.StatusRequestEntityTooLarge},
	} {
		assert.Equal(t, c.want, in.serve(c.request), name)
	}
	assert.Zero(t, in.count("deliveries")+in.count("river_job"))

	in = newIntake(t, "")
	assert.Equal(t, http.StatusForbidden, in.serve(headers("X-Hub-Signature-256", fakehub.Signature("", good))))
	assert.Equal(t, http.StatusForbidden, in.serve(headers("X-Hub-Signature-256", "")))
	assert.Zero(t, in.count("deliveries"))
}

func TestDeliveriesThatArriveTogetherAreEachJudgedAlone(t *testing.T) {
	t.Parallel()
	in := newIntake(t, secret)
	good := example(t, "pull_request", opened, nil)
	bad := example(t, "pull_request", opened, map[string]any{"pull_request.head.ref": "a\x00"})
	var sending sync.WaitGroup
	for i := range 120 {
		// Each is sent twice.
		payload, want := good, http.StatusOK
		if i/2%10 == 0 {
			payload, want = bad, http.StatusBadRequest
		}
		sending.Go(func() { assert.Equal(t, want, in.serve(signed("pull_request", fmt.Sprint(i/2), payload))) })
	}
	sending.Wait()
	assert.Equal(t, []int{54, 54, 54}, []int{in.count("deliveries"), in.count("tasks"), in.count("river_job")})
}
