package executor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/app/forge"
	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Client is an [Executor] that sends its work to a [Host].
type Client struct {
	URL, Token string
	// Remote gives a read token for one repository, until revoke is called.
	Remote func(context.Context, task.Repo) (remote forge.Remote, revoke func(), err error)
}

// Execute fails with [ErrUnavailable] or [ErrBrokenAnswer] when the work may be sent again.
func (c Client) Execute(ctx context.Context, repo task.Repo, request engine.Request) (*record.Run, error) {
	o := order{Request: request}
	if request.Source.Dir != "" {
		remote, revoke, err := c.Remote(ctx, repo)
		if err != nil {
			return nil, err
		}
		defer revoke()
		o.Remote, o.Request.Source.Dir = &remote, ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(maxSilence, cancel)
	defer watchdog.Stop()
	body, err := c.post(ctx, o)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return read(http.MaxBytesReader(nil, body, maxResponseBytes), request.Kind, func(event *record.Event) {
		watchdog.Reset(maxSilence)
		if event != nil {
			engine.ReportProgress(ctx, *event)
		}
	})
}

func (c Client) post(ctx context.Context, o order) (io.ReadCloser, error) {
	data, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+route, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	// A connection of its own lets a load balancer place each order anew.
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+c.Token)
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, errors.Unwrap(err))
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // the status says enough
	if response.StatusCode/100 == 5 {
		return nil, fmt.Errorf("%w: %s", ErrUnavailable, bytes.TrimSpace(said))
	}
	return nil, fmt.Errorf("%w: the executor answered %d: %s", engine.ErrNoSandbox, response.StatusCode, bytes.TrimSpace(said))
}

// read follows a response to its result. The executor has run strangers' code, so little of it is trusted.
func read(body io.Reader, kind record.Kind, alive func(*record.Event)) (*record.Run, error) {
	lines := json.NewDecoder(bounded.Entries(body, maxEntries))
	for {
		var l line
		switch err := lines.Decode(&l); {
		case err != nil:
			return nil, fmt.Errorf("%w: %s", ErrBrokenAnswer, whyUnreadable(err))
		case l.Failure != nil:
			return nil, failure{*l.Failure, l.Cause}
		case l.Run == nil:
			alive(l.Event)
		case !isResultOf(kind, l.Run):
			return nil, fmt.Errorf("%w: its answer is not that of a %s", ErrBrokenAnswer, kind)
		default:
			// An executor of the first release sends no exact copy of a solve's patch.
			if len(l.Patch) > 0 {
				*task.PatchOf(l.Run) = string(l.Patch)
			}
			return l.Run, nil
		}
	}
}

// whyUnreadable returns text, since a wrapped network error would be retried as an outage is.
func whyUnreadable(err error) string {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	if tooLarge || errors.Is(err, bounded.ErrEntries) {
		return fmt.Sprintf("its answer is past the limit of %d MiB, or of %d entries", maxResponseBytes>>20, maxEntries)
	}
	return "its answer broke off: " + err.Error()
}

func isResultOf(kind record.Kind, run *record.Run) bool {
	const maxIDLength = 64
	hasValidID := run.ID != "" && len(run.ID) <= maxIDLength && strings.Trim(run.ID, "0123456789abcdef-") == ""
	hasResult := task.CheckOf(kind).HasResult
	isComplete := hasResult == nil || hasResult(run)
	return run.Kind == kind && hasValidID && isComplete
}

type failure struct {
	message string
	cause   cause
}

func (f failure) Error() string { return f.message }

func (f failure) Unwrap() error {
	switch f.cause {
	case noSandbox:
		return engine.ErrNoSandbox
	case noModel:
		return engine.ErrNoModel
	case transient:
		return ErrUnavailable
	case refused:
		return forge.Refusal(f.message)
	}
	return nil
}
