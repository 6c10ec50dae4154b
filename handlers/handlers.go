// Package handlers takes GitHub's webhooks. Each handler records its delivery
// and enqueues the work in one transaction, and never calls GitHub.
//
// It is the binary's own and promises no stable API.
package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/google/go-github/v62/github"
	"github.com/palantir/go-githubapp/githubapp"
	"github.com/rs/zerolog"

	"github.com/pipeproof/pipeproof/app/task"
	"github.com/pipeproof/pipeproof/config/bounded"
	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/jobs/queue"
)

const (
	// GitHub sends nothing larger.
	maxPayloadBytes = 25 << 20
	// maxEntries bounds the memory that decoding takes. No real payload lists as many repositories.
	maxEntries = 200_000
)

var (
	errMalformed = errors.New("malformed payload")

	signaturePattern = lazy.Regexp(`^sha256=[0-9a-fA-F]{64}$`)
	deliveryPattern  = lazy.Regexp(`^[!-~]{1,128}$`)
	commitPattern    = lazy.Regexp(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
	namePattern      = lazy.Regexp(`^[\w.-]+$`)
)

// Inbox records a delivery and handles it in one transaction, unless it is a duplicate.
type Inbox interface {
	Accept(ctx context.Context, delivery queue.Delivery, handle func(queue.Intake) error) error
}

// New returns the handler of the webhook route. secrets gives those that a delivery may be signed with.
func New(inbox Inbox, secrets func() []string) http.Handler {
	// The dispatcher knows one secret, so signatures are checked before it.
	dispatcher := githubapp.NewEventDispatcher([]githubapp.EventHandler{
		on(inbox, "check_run", checkRun),
		on(inbox, "check_suite", checkSuite),
		on(inbox, "installation", installation),
		on(inbox, "installation_repositories", installationRepositories),
		on(inbox, task.IssueComment, issueComment),
		on(inbox, task.MergeGroup, mergeGroup),
		on(inbox, task.PullRequest, pullRequest),
		on(inbox, task.Push, push),
		on(inbox, task.WorkflowRun, workflowRun),
		on(inbox, "repository", repository),
		on(inbox, "ping", func(context.Context, queue.Intake, *github.PingEvent) error { return nil }),
	}, "", githubapp.WithErrorCallback(dispatchFailed))

	payloads := newReceiver()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		accepted := slices.DeleteFunc(secrets(), func(secret string) bool { return secret == "" })
		switch {
		case len(accepted) == 0:
			refuse(w, r, http.StatusForbidden, "the server takes no webhooks until it is set up, or GITHUB_APP_WEBHOOK_SECRET is set")
		case r.ContentLength > maxPayloadBytes:
			dispatchFailed(w, r, &http.MaxBytesError{Limit: maxPayloadBytes})
		case !signaturePattern().MatchString(r.Header.Get(github.SHA256SignatureHeader)):
			refuse(w, r, http.StatusUnauthorized, "the header X-Hub-Signature-256 is missing or malformed")
		case !deliveryPattern().MatchString(github.DeliveryID(r)):
			refuse(w, r, http.StatusBadRequest, "the header X-GitHub-Delivery is missing or malformed")
		default:
			body, signature := http.MaxBytesReader(w, r.Body, maxPayloadBytes), r.Header.Get(github.SHA256SignatureHeader)
			err := payloads.receive(r.Context(), body, signature, accepted, func(payload io.Reader) {
				r.Header.Del(github.SHA256SignatureHeader)
				r.Header.Del(github.SHA1SignatureHeader)
				r.Body = io.NopCloser(payload)
				dispatcher.ServeHTTP(w, r)
			})
			if err != nil {
				dispatchFailed(w, r, err)
			}
		}
	})
}

func dispatchFailed(w http.ResponseWriter, r *http.Request, err error) {
	invalid, isInvalid := errors.AsType[githubapp.ValidationError](err)
	if isInvalid {
		err = invalid.Cause
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		refuse(w, r, http.StatusRequestEntityTooLarge, "the payload is larger than 25 MiB")
	case errors.Is(err, errUnsigned):
		refuse(w, r, http.StatusUnauthorized, err.Error())
	case errors.Is(err, errCutShort):
		refuse(w, r, http.StatusRequestTimeout, errCutShort.Error())
	case errors.Is(err, errBusy):
		refuse(w, r, http.StatusServiceUnavailable, err.Error())
	case isInvalid || errors.Is(err, errMalformed) || errors.Is(err, queue.ErrUnstorable):
		refuse(w, r, http.StatusBadRequest, err.Error())
	default:
		zerolog.Ctx(r.Context()).Error().Err(err).Msg("A webhook could not be stored")
		http.Error(w, "the delivery could not be stored", http.StatusServiceUnavailable)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, status int, reason string) {
	zerolog.Ctx(r.Context()).Warn().Int("status", status).Msg("Refused a webhook: " + reason)
	http.Error(w, reason, status)
}

// event is a decoded payload.
type event[E any] interface {
	*E
	GetInstallation() *github.Installation
}

type handler[E any, P event[E]] struct {
	inbox Inbox
	name  string
	act   func(context.Context, queue.Intake, P) error
}

func on[E any, P event[E]](inbox Inbox, name string, act func(context.Context, queue.Intake, P) error) githubapp.EventHandler {
	return handler[E, P]{inbox, name, act}
}

func (h handler[E, P]) Handles() []string { return []string{h.name} }

func (h handler[E, P]) Handle(ctx context.Context, _, guid string, payload []byte) error {
	// A push may list more paths than that, but decoding keeps none of them.
	mayBeTooLong := h.name != task.Push && len(payload) > maxEntries
	if mayBeTooLong && bounded.CountJSON(payload).Entries > maxEntries {
		return fmt.Errorf("%w: its lists have more than %d entries", errMalformed, maxEntries)
	}
	var decoded P
	if err := json.Unmarshal(payload, &decoded); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	if decoded == nil {
		return fmt.Errorf("%w: it is not an object", errMalformed)
	}
	delivery := queue.Delivery{GUID: guid, Event: h.name, InstallationID: decoded.GetInstallation().GetID()}
	if acted, ok := any(decoded).(interface{ GetAction() string }); ok && namePattern().MatchString(acted.GetAction()) {
		delivery.Action = acted.GetAction()
	}
	if inRepo, ok := any(decoded).(interface{ repo() task.Repo }); ok && checkRepo(inRepo.repo()) == nil {
		delivery.Repo = inRepo.repo()
	}
	return h.inbox.Accept(ctx, delivery, func(in queue.Intake) error {
		// Without an installation there is no token, and so nothing to do.
		if decoded.GetInstallation().GetID() == 0 {
			return nil
		}
		return h.act(ctx, in, decoded)
	})
}

// start checks the parts of a task that end up in URLs and git's arguments.
func start(ctx context.Context, in queue.Intake, t task.Task) error {
	if err := checkRepo(t.Repo); err != nil {
		return err
	}
	hasValidBefore := t.Before == "" || commitPattern().MatchString(t.Before)
	if !commitPattern().MatchString(t.Commit) || !hasValidBefore {
		return fmt.Errorf("%w: it names no commit", errMalformed)
	}
	return in.Start(ctx, t)
}

func checkRepo(repo task.Repo) error {
	if repo.ID <= 0 || !namePattern().MatchString(repo.Owner) || !namePattern().MatchString(repo.Name) {
		return fmt.Errorf("%w: it names no repository", errMalformed)
	}
	return nil
}
