package ghapp

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/stretchr/testify/assert"
)

func TestWhatAnAnswerMeansForARetry(t *testing.T) {
	spent := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(time.Now().Add(time.Hour).Unix())}}
	for _, c := range []struct {
		status    int
		header    http.Header
		message   string
		wait      time.Duration
		permanent bool
	}{
		{status: 401},
		{status: 502},
		{status: 403, message: "Resource not accessible by integration", permanent: true},
		{status: 404, permanent: true},
		{status: 422, permanent: true},
		{status: 403, header: spent, wait: time.Hour},
		{status: 429, header: spent, wait: time.Hour},
		{status: 403, header: http.Header{"Retry-After": {"300"}}, wait: 5 * time.Minute},
		{status: 403, message: "You have exceeded a secondary rate limit.", wait: time.Minute},
		{status: 429, wait: time.Minute},
	} {
		body := io.NopCloser(strings.NewReader(fmt.Sprintf(`{"message": %q}`, c.message)))
		err := github.CheckResponse(&http.Response{StatusCode: c.status, Header: c.header, Body: body})
		wait, limited := RateLimited(err)
		assert.Equal(t, c.wait > 0, limited, c)
		assert.Equal(t, c.permanent, Permanent(err), c)
		if limited {
			assert.Equal(t, c.wait, wait.Round(time.Minute), c)
		}
	}
}

func TestTokenForEverythingIsNeverAskedFor(t *testing.T) {
	_, err := (&App{}).Mint(t.Context(), Repo{InstallationID: 1}, Permissions{"contents": "read"})
	assert.ErrorContains(t, err, "needs a repository and a permission")
	_, err = (&App{}).Mint(t.Context(), Repo{ID: 1, InstallationID: 1}, nil)
	assert.ErrorContains(t, err, "needs a repository and a permission")
}
