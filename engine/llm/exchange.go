package llm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	openai "github.com/sashabaranov/go-openai"

	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/config/lazy"
)

// Replies past these limits are refused.
const (
	maxReplyBytes  = 8 << 20
	maxReplyValues = 100_000
)

// An exchange carries one request for a client library, and keeps what the
// libraries drop: the status, Retry-After, and the fields that they do not know.
type exchange struct {
	// amend, when set, rewrites the request's body.
	amend func(body []byte) []byte
	// quirks are those that the request heeds.
	quirks quirks

	status     int
	retryAfter time.Duration
	body       []byte
}

// A redirect could take the key to another host.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (e *exchange) Do(req *http.Request) (*http.Response, error) {
	if e.amend != nil && req.Body != nil {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		body = e.amend(body)
		req.Body, req.ContentLength, req.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	}
	res, err := httpClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if e.body, err = io.ReadAll(io.LimitReader(res.Body, maxReplyBytes+1)); err != nil {
		return nil, err
	} else if len(e.body) > maxReplyBytes {
		return nil, fmt.Errorf("the reply is larger than %d MiB", maxReplyBytes>>20)
	} else if bounded.CountJSON(e.body).Values > maxReplyValues {
		return nil, fmt.Errorf("the reply has more than the limit of %d values", maxReplyValues)
	}
	e.status, e.retryAfter = res.StatusCode, parseRetryAfter(res.Header.Get("Retry-After"), time.Now())
	copied := *res
	copied.Body = io.NopCloser(bytes.NewReader(e.body))
	return &copied, nil
}

func parseRetryAfter(header string, now time.Time) time.Duration {
	const day = 24 * time.Hour
	if seconds, err := strconv.ParseFloat(strings.TrimSpace(header), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, day.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(0, at.Sub(now)), day)
	}
	return 0
}

// A refusal is an endpoint's failure to answer.
type refusal struct {
	// status is 0 when nothing came back.
	status     int
	retryAfter time.Duration
	message    string
	// toolless is set when the client library knows that the model takes no tools here.
	toolless bool
	// isFinal is set when the model itself has declined, and tooLong when the conversation is beyond its context.
	isFinal, tooLong bool
}

// These are answers with the status 200 that are none.
var (
	errDeclined    = errors.New("it declined to answer")
	errContextFull = errors.New("its context window is full")
)

var saysTooLong = lazy.Regexp(`(?i)context[ _](?:length|window|size)|prompt is too long|too many (?:input )?tokens`)

func (r *refusal) Error() string { return r.message }

// passing reports whether the same request may be answered later.
func (r *refusal) passing() bool {
	if r.isFinal {
		return false
	}
	return r.status < http.StatusMultipleChoices || r.status >= http.StatusInternalServerError ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// refuse describes a failed exchange in the endpoint's own words, since each has another shape of error.
func (e *exchange) refuse(err error) *refusal {
	words := strings.Join(strings.Fields(strings.ToValidUTF8(string(e.body[:min(len(e.body), 2000)]), "")), " ")
	r := &refusal{status: e.status, retryAfter: e.retryAfter, toolless: errors.Is(err, openai.ErrReasoningToolsRequireResponses)}
	// A rate limit may speak of too many tokens as well.
	blamesRequest := e.status/100 == 4 && e.status != http.StatusTooManyRequests
	saysSo := blamesRequest && saysTooLong().MatchString(words)
	r.tooLong = saysSo || errors.Is(err, errContextFull)
	switch {
	case errors.Is(err, errDeclined) || errors.Is(err, errContextFull):
		r.message, r.isFinal = err.Error(), true
	case e.status == 0:
		r.message = err.Error()
	case e.status < http.StatusMultipleChoices:
		r.message = "its reply could not be read: " + words
	default:
		r.message = strings.TrimSpace(fmt.Sprintf("it answered %d %s", e.status, words))
	}
	return r
}
