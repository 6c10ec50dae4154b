package fakehub

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

func (r *Repo) pullNode(p *Pull) string { return fmt.Sprint("PR_", r.ID, "_", p.Number) }

// announceClosed sends its event once the hub is free, as GitHub does after it has answered.
func (r *Repo) announceClosed(pull *Pull) {
	pull.closed = true
	go func() { _ = r.ClosePull(context.Background(), pull.Number) }() // the App may have stopped
}

func updatePull(c *call) reply {
	var request struct{ State string }
	pull := c.repo.pull(c.number("pull_number"))
	switch {
	case pull == nil:
		return notFound()
	case !c.decode(&request):
		return badJSON()
	case request.State == "closed" && !pull.closed:
		pull.ClosedBy = c.actor()
		c.repo.announceClosed(pull)
	}
	return reply{http.StatusOK, c.repo.pullJSON(c.Context(), pull)}
}

func (c *call) actor() string {
	if c.person == "" {
		return Bot
	}
	return c.person
}

// mergePull merges only a pull request that is up to date with its base.
func mergePull(c *call) reply {
	var request struct{ SHA string }
	ctx, repo, pull := c.Context(), c.repo, c.repo.pull(c.number("pull_number"))
	switch {
	case pull == nil:
		return notFound()
	case !c.decode(&request):
		return badJSON()
	case pull.Draft:
		return refuse(http.StatusMethodNotAllowed, "Pull Request is still a draft")
	case request.SHA != "" && request.SHA != pull.commit:
		return refuse(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	}
	base := repo.Head(ctx, pull.Base)
	if _, err := repo.git.Line(ctx, "merge-base", "--is-ancestor", base, pull.commit); err != nil || pull.closed {
		return refuse(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	commit, err := repo.writeCommit(ctx, c.actor(), fmt.Sprint("Merge pull request #", pull.Number), pull.commit+"^{tree}", []string{base, pull.commit})
	if err == nil {
		_, err = repo.git.Line(ctx, "update-ref", "refs/heads/"+pull.Base, commit)
	}
	if err != nil {
		return invalid("%v", err)
	}
	pull.MergedBy = c.actor()
	repo.announceClosed(pull)
	return reply{http.StatusOK, object{"sha": commit, "merged": true, "message": "Pull Request successfully merged"}}
}

// graphQL knows one mutation, which ends a draft.
func (h *Hub) graphQL(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var request struct {
		Query     string
		Variables struct{ ID string }
	}
	_, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	answer := object{"errors": []object{{"message": "Resource not accessible by integration"}}}
	if json.NewDecoder(r.Body).Decode(&request) == nil && strings.Contains(request.Query, "markPullRequestReadyForReview") {
		for _, repo := range h.repos {
			if pull := find(repo.pulls, func(p *Pull) bool { return repo.pullNode(p) == request.Variables.ID }); pull != nil && repo.mayWrite(h.people[secret]) {
				pull.Draft, answer = false, object{"data": object{"markPullRequestReadyForReview": object{"clientMutationId": nil}}}
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the client may have gone
}
