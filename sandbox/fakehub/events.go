package fakehub

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const webhookDeadline = 10 * time.Second

// Signature returns the X-Hub-Signature-256 header for a payload.
func Signature(secret string, payload []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(payload)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// Deliver sends one signed webhook. Any answer but a 2xx is an error.
func (h *Hub) Deliver(ctx context.Context, event, guid string, payload []byte) error {
	try := &delivery{event: event, guid: guid, payload: payload, time: time.Now()}
	h.mu.Lock()
	url := h.webhookURL
	h.mu.Unlock()
	defer h.remember(try)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", event)
	request.Header.Set("X-GitHub-Delivery", guid)
	request.Header.Set("X-Hub-Signature-256", Signature(h.WebhookSecret, payload))
	response, err := h.webhooks.Do(request)
	if err != nil {
		return fmt.Errorf("deliver %s: %w", event, err)
	}
	defer response.Body.Close()
	try.status = response.StatusCode
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("deliver %s: %s: %s", event, response.Status, bytes.TrimSpace(answer))
	}
	return nil
}

// send builds a payload with the hub locked, and delivers it with the hub free.
func (r *Repo) send(ctx context.Context, event string, build func() (object, error)) error {
	r.hub.mu.Lock()
	fields, err := build()
	payload, _ := json.Marshal(with(object{ // only maps, slices and scalars
		"repository":   r.json(),
		"installation": object{"id": r.hub.installations[r.Owner]},
		"sender":       r.hub.userJSON(Maintainer),
	}, fields))
	r.hub.mu.Unlock()
	if err != nil {
		return err
	}
	return r.hub.Deliver(ctx, event, rand.Text(), payload)
}

// OpenPull opens a pull request and returns its number.
func (r *Repo) OpenPull(ctx context.Context, pull Pull) (int, error) {
	pull.Base, pull.Title = cmp.Or(pull.Base, r.DefaultBranch), cmp.Or(pull.Title, pull.Head)
	err := r.send(ctx, "pull_request", func() (object, error) {
		if err := r.addPull(ctx, &pull); err != nil {
			return nil, err
		}
		return object{"action": "opened", "number": pull.Number, "pull_request": r.pullJSON(ctx, &pull)}, nil
	})
	return pull.Number, err
}

// SyncPull announces that a pull request's branch has new commits.
func (r *Repo) SyncPull(ctx context.Context, number int) error {
	return r.changePull(ctx, number, func(pull *Pull) (object, error) {
		before := pull.commit
		err := r.followHead(ctx, pull)
		return object{"action": "synchronize", "before": before, "after": pull.commit}, err
	})
}

// ClosePull closes a pull request without merging it.
func (r *Repo) ClosePull(ctx context.Context, number int) error {
	return r.changePull(ctx, number, func(pull *Pull) (object, error) {
		pull.closed = true
		return object{"action": "closed"}, nil
	})
}

func (r *Repo) changePull(ctx context.Context, number int, change func(*Pull) (object, error)) error {
	return r.send(ctx, "pull_request", func() (object, error) {
		pull := r.pull(int64(number))
		if pull == nil {
			return nil, fmt.Errorf("there is no pull request %d", number)
		}
		fields, err := change(pull)
		return with(fields, object{"number": number, "pull_request": r.pullJSON(ctx, pull)}), err
	})
}

// AnnouncePush says that a branch moved between two commits. An empty before
// means that the branch is new.
func (r *Repo) AnnouncePush(ctx context.Context, branch, before, after string) error {
	return r.send(ctx, "push", func() (object, error) {
		return object{"ref": "refs/heads/" + branch, "before": cmp.Or(before, noCommit), "after": after, "created": before == "", "deleted": false}, nil
	})
}

// QueuePull puts a pull request at the front of the merge queue and returns the
// group's commit. The pull request must be up to date with its base.
func (r *Repo) QueuePull(ctx context.Context, number int) (commit string, err error) {
	err = r.send(ctx, "merge_group", func() (object, error) {
		pull := r.pull(int64(number))
		if pull == nil {
			return nil, fmt.Errorf("there is no pull request %d", number)
		}
		base := r.Head(ctx, pull.Base)
		if _, err := r.git.Line(ctx, "merge-base", "--is-ancestor", base, pull.commit); err != nil {
			return nil, fmt.Errorf("pull request %d is behind %s", number, pull.Base)
		}
		ref := fmt.Sprintf("refs/heads/gh-readonly-queue/%s/pr-%d-%s", pull.Base, number, base)
		message := fmt.Sprint("Merge pull request #", number)
		if commit, err = r.writeCommit(ctx, Maintainer, message, pull.commit+"^{tree}", []string{base, pull.commit}); err != nil {
			return nil, err
		}
		_, err = r.git.Line(ctx, "update-ref", ref, commit)
		group := object{"head_sha": commit, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/" + pull.Base}
		return object{"action": "checks_requested", "merge_group": group}, err
	})
	return commit, err
}

// Rerun presses a check run's re-run button.
func (r *Repo) Rerun(ctx context.Context, run CheckRun) error {
	return r.send(ctx, "check_run", func() (object, error) {
		return object{"action": "rerequested", "check_run": r.checkRunJSON(&run)}, nil
	})
}

// RerunAll presses "Re-run all checks" on a commit.
func (r *Repo) RerunAll(ctx context.Context, commit string) error {
	return r.send(ctx, "check_suite", func() (object, error) {
		return object{"action": "rerequested", "check_suite": object{"head_sha": commit, "app": r.hub.appJSON()}}, nil
	})
}

// Click presses one of a check run's own buttons as the given user.
func (r *Repo) Click(ctx context.Context, run CheckRun, identifier, user string) error {
	return r.send(ctx, "check_run", func() (object, error) {
		return object{
			"action": "requested_action", "check_run": r.checkRunJSON(&run),
			"requested_action": object{"identifier": identifier}, "sender": r.hub.userJSON(user),
		}, nil
	})
}

// AnnounceInstallation sends an installation event for the repository's owner.
func (r *Repo) AnnounceInstallation(ctx context.Context, action string) error {
	return r.send(ctx, "installation", func() (object, error) {
		listed := object{"id": r.ID, "node_id": fmt.Sprint(r.ID), "name": r.Name, "full_name": r.FullName(), "private": r.Private}
		return object{"action": action, "installation": r.hub.installationJSON(r.Owner), "repositories": []object{listed}}, nil
	})
}
