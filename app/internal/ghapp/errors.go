package ghapp

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
)

// Refusal is an error that trying again cannot mend.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrNotFound means that a thing is gone, or that the App may not see it.
const ErrNotFound = Refusal("not found")

// ErrNoCredentials means that the App has not been registered yet.
const ErrNoCredentials = Refusal("the server has no App credentials: open the set-up link in its log")

// ErrUnreachable marks a failure of GitHub's that no status shows, such as a broken fetch.
var ErrUnreachable = errors.New("GitHub could not be reached")

// MissingPermissions lists what an installation has not granted, as "name: level".
type MissingPermissions []string

func (m MissingPermissions) Error() string {
	return "the App's installation lacks the permission `" + strings.Join(m, "` and `") + "`"
}

// answer is what GitHub said when it refused a request.
type answer struct {
	status  int
	header  http.Header
	message string
}

func answerIn(err error) answer {
	if e, ok := errors.AsType[*github.ErrorResponse](err); ok {
		return answer{e.Response.StatusCode, e.Response.Header, e.Message}
	}
	if e, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return answer{e.Response.StatusCode, e.Response.Header, "secondary rate limit"}
	}
	return answer{}
}

// Status returns the HTTP status behind an error, or 0.
func Status(err error) int { return answerIn(err).status }

// RateLimited returns how long GitHub asks the App to wait, if it does.
func RateLimited(err error) (time.Duration, bool) {
	// go-github makes this error itself while it knows the limit to be used up.
	if e, ok := errors.AsType[*github.RateLimitError](err); ok {
		return max(time.Second, time.Until(e.Rate.Reset.Time)), true
	}
	a := answerIn(err)
	if a.status != http.StatusForbidden && a.status != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(a.header.Get("Retry-After")); err == nil {
		return time.Duration(max(1, seconds)) * time.Second, true
	}
	usedUp := a.header.Get("X-RateLimit-Remaining") == "0"
	if reset, err := strconv.ParseInt(a.header.Get("X-RateLimit-Reset"), 10, 64); usedUp && err == nil {
		return max(time.Second, time.Until(time.Unix(reset, 0))), true
	}
	return time.Minute, a.status == http.StatusTooManyRequests || strings.Contains(a.message, "rate limit")
}

// IsPermanent reports whether trying again would meet the same answer.
func IsPermanent(err error) bool {
	if _, limited := RateLimited(err); limited {
		return false
	}
	_, refused := errors.AsType[Refusal](err)
	_, lacksPermission := errors.AsType[MissingPermissions](err)
	status := Status(err)
	badRequest := status/100 == 4 && !isTransientStatus(status)
	return refused || lacksPermission || badRequest
}

// IsTransient reports whether GitHub or the network failed, so that a later try is likely to work.
func IsTransient(err error) bool {
	_, networkFailed := errors.AsType[*url.Error](err)
	cutShort := errors.Is(err, io.ErrUnexpectedEOF)
	return networkFailed || cutShort || errors.Is(err, ErrUnreachable) || isTransientStatus(Status(err))
}

// isTransientStatus counts a 401, since the next try has a new token.
func isTransientStatus(status int) bool {
	return status/100 == 5 || status == http.StatusUnauthorized || status == http.StatusRequestTimeout
}

// Explain words an error for a check, without the request's URL.
func Explain(err error) string {
	e, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok {
		return err.Error()
	}
	parts := []string{"GitHub answered " + strconv.Itoa(Status(err)), e.Message}
	for _, detail := range e.Errors {
		parts = append(parts, cmp.Or(detail.Message, detail.Field+" "+detail.Code))
	}
	return strings.Join(parts, ": ")
}
