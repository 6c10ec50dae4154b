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
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/jobs"
)

// Client is a [jobs.Engine] that sends its work to a [Host].
type Client struct {
	URL, Token string
	// Lend gives a read token for one repository, until end is called.
	Lend func(context.Context, forge.Repo) (remote forge.Remote, end func(), err error)
}

// Execute returns an error that wraps [jobs.ErrNoExecutor] when the work should be sent again.
func (c Client) Execute(ctx context.Context, request engine.Request) (*record.Run, error) {
	o := order{Request: request}
	if request.Source.Dir != "" {
		remote, end, err := c.Lend(ctx, forge.RepoIn(ctx))
		if err != nil {
			return nil, err
		}
		defer end()
		o.Remote, o.Request.Source.Dir = &remote, ""
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	body, err := c.post(ctx, o)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return read(io.LimitReader(body, maxResponseBytes), request.Kind, func(event *record.Event) {
		if watchdog.Reset(silence); event != nil {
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
		return nil, fmt.Errorf("%w: %w", jobs.ErrNoExecutor, errors.Unwrap(err))
	} else if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	said, _ := io.ReadAll(io.LimitReader(response.Body, 500)) // the status says enough
	if response.StatusCode/100 == 5 {
		return nil, fmt.Errorf("%w: %s", jobs.ErrNoExecutor, bytes.TrimSpace(said))
	}
	return nil, fmt.Errorf("%w: the executor answered %d: %s", engine.ErrNoSandbox, response.StatusCode, bytes.TrimSpace(said))
}

// read follows a response to its result. The executor has run strangers' code, so little of it is trusted.
func read(body io.Reader, kind record.Kind, alive func(*record.Event)) (*record.Run, error) {
	for lines := json.NewDecoder(bounded.Entries(body, maxEntries)); ; {
		var l line
		switch err := lines.Decode(&l); {
		case errors.Is(err, bounded.ErrEntries):
			return nil, fmt.Errorf("the executor's result cannot be read: %w", err)
		case err != nil:
			return nil, fmt.Errorf("%w: its answer broke off: %w", jobs.ErrNoExecutor, err)
		case l.Failure != nil:
			return nil, failure{*l.Failure, l.Cause}
		case l.Run == nil:
			alive(l.Event)
		case !isWhole(l.Run, kind):
			return nil, fmt.Errorf("the executor's result is not that of a %s", kind)
		default:
			*patchOf(l.Run) = string(l.Patch)
			return l.Run, nil
		}
	}
}

func isWhole(run *record.Run, kind record.Kind) bool {
	lacks := map[record.Kind]bool{record.KindRepair: run.Repair == nil, record.KindHarden: run.Hardening == nil, record.KindSolve: run.Search == nil}
	return run.Kind == kind && !lacks[kind] && run.ID != "" && len(run.ID) <= 64 && strings.Trim(run.ID, "0123456789abcdef-") == ""
}

type failure struct {
	message string
	cause   cause
}

func (f failure) Error() string { return f.message }

func (f failure) Unwrap() error {
	return map[cause]error{noSandbox: engine.ErrNoSandbox, noModel: engine.ErrNoModel, passing: jobs.ErrNoExecutor, refused: forge.Refusal(f.message)}[f.cause]
}
