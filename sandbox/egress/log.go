package egress

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
)

// A job can make any number of requests, so what is kept of them is bounded.
const (
	maxRequests = 50_000
	maxRefusals = 100
	maxHost     = 255
)

// Source says where an answer came from.
type Source string

// The sources.
const (
	FromUpstream  Source = "upstream"
	FromShared    Source = "shared" // a released file that an earlier run downloaded
	FromRecording Source = "recording"
)

// Request is one request that a session saw.
type Request struct {
	Method, URL, Host string
	// Status is zero when the client got none.
	Status int
	// Source is empty for a request that was refused, or that a fault answered.
	Source Source
}

// Reason says why a request got no answer.
type Reason string

// The reasons.
const (
	NotAllowed     Reason = "not on the egress allowlist"
	NotARead       Reason = "only reads are allowed"
	PrivateAddress Reason = "a private address that the allowlist does not name"
	NotRecorded    Reason = "not in the recording"
	Unreachable    Reason = "could not be reached"
	TooLarge       Reason = "the run has downloaded too much"
)

// Refusal is a host that gave a job no answer. As an error, it is what
// [Session.RoundTrip] returns.
type Refusal struct {
	Host   string
	Reason Reason
	// URL and Detail are those of the first such request. The job chose Host and URL.
	URL, Detail string
}

func (r *Refusal) Error() string {
	if r.Detail == "" {
		return fmt.Sprintf("%s: %s", r.Host, r.Reason)
	}
	return fmt.Sprintf("%s: %s (%s)", r.Host, r.Reason, r.Detail)
}

func refuse(u *url.URL, reason Reason, detail string) *Refusal {
	return &Refusal{Host: clip(u.Host, maxHost), Reason: reason, URL: clip(u.String(), maxURL), Detail: detail}
}

func refusalFor(u *url.URL, err error) *Refusal {
	switch {
	case errors.Is(err, errPrivateAddress):
		return refuse(u, PrivateAddress, "")
	case errors.Is(err, errTooLarge):
		return refuse(u, TooLarge, "")
	}
	return refuse(u, Unreachable, err.Error())
}

func clip(text string, limit int) string { return text[:min(len(text), limit)] }

// journal is what a session saw. Entries are made before the client is
// answered, so they are there by the time that its command has ended.
type journal struct {
	mu       sync.Mutex
	requests []Request
	refusals []Refusal
	undated  []string
}

func (j *journal) note(method string, u *url.URL, status int, source Source) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.requests) < maxRequests {
		j.requests = append(j.requests, Request{
			Method: clip(method, 20), URL: clip(u.String(), maxURL), Host: clip(u.Host, maxHost), Status: status, Source: source,
		})
	}
}

func (j *journal) noteRefusal(refusal *Refusal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	repeats := func(r Refusal) bool { return r.Host == refusal.Host && r.Reason == refusal.Reason }
	if len(j.refusals) < maxRefusals && !slices.ContainsFunc(j.refusals, repeats) {
		j.refusals = append(j.refusals, *refusal)
	}
}

// Requests returns the requests so far, in the order in which they were answered.
func (s *Session) Requests() []Request {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return slices.Clone(s.journal.requests)
}

// Refused returns each host that gave no answer, once for each reason.
func (s *Session) Refused() []Refusal {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return slices.Clone(s.journal.refusals)
}

func (j *journal) noteUndated(kind string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.undated, kind) {
		j.undated = append(j.undated, kind)
	}
}

// Undated returns the kinds of registry that gave no dates, so that [Releases.AsOf] hid nothing there.
func (s *Session) Undated() []string {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return slices.Clone(s.journal.undated)
}
