package ghapp

import (
	"errors"
	"net/http"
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

// MissingPermissions lists what an installation has not granted, as "name: level".
type MissingPermissions []string

func (m MissingPermissions) Error() string {
	return "the App's installation lacks the permission `" + strings.Join(m, "` and `") + "`"
}

func response(err error) (*http.Response, string) {
	if e, ok := errors.AsType[*github.ErrorResponse](err); ok {
		return e.Response, e.Message
	}
	if e, ok := errors.AsType[*github.RateLimitError](err); ok {
		return e.Response, e.Message
	}
	if e, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return e.Response, e.Message
	}
	return nil, ""
}

// Status returns the HTTP status behind an error, or 0.
func Status(err error) int {
	if r, _ := response(err); r != nil {
		return r.StatusCode
	}
	return 0
}

// RateLimited returns how long GitHub asks the App to wait, if it does.
func RateLimited(err error) (time.Duration, bool) {
	// go-github makes this error itself while it knows the limit to be used up.
	if e, ok := errors.AsType[*github.RateLimitError](err); ok {
		return max(time.Second, time.Until(e.Rate.Reset.Time)), true
	}
	r, message := response(err)
	if r == nil || r.StatusCode != http.StatusForbidden && r.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.Atoi(r.Header.Get("Retry-After")); err == nil {
		return time.Duration(max(1, seconds)) * time.Second, true
	}
	if reset, err := strconv.ParseInt(r.Header.Get("X-RateLimit-Reset"), 10, 64); err == nil && r.Header.Get("X-RateLimit-Remaining") == "0" {
		return max(time.Second, time.Until(time.Unix(reset, 0))), true
	}
	_, secondary := errors.AsType[*github.AbuseRateLimitError](err)
	return time.Minute, secondary || r.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit")
}

// Permanent reports whether trying again would meet the same answer. A 401 is
// not permanent, since the next try has a new token.
func Permanent(err error) bool {
	if _, limited := RateLimited(err); limited {
		return false
	}
	_, refusal := errors.AsType[Refusal](err)
	_, missing := errors.AsType[MissingPermissions](err)
	status := Status(err)
	return refusal || missing || status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusRequestTimeout
}

// Explain words an error for a check, without the request's URL.
func Explain(err error) string {
	e, ok := errors.AsType[*github.ErrorResponse](err)
	if !ok {
		return err.Error()
	}
	text := "GitHub answered " + strconv.Itoa(Status(err)) + ": " + e.Message
	for _, detail := range e.Errors {
		text += " " + detail.Message
	}
	return strings.TrimSpace(text)
}
