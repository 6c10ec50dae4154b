package repair

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	checkHost = "check.acme.test"
	// checkClient's first line of output is the verdict.
	checkClient = `#!/bin/sh
verdict=$(curl --silent --show-error --request POST https://` + checkHost + `/) || exit
printf '%s\n' "$verdict"
case $verdict in passed*) ;; *) exit 1 ;; esac
`
	maxAgentRequests = 300
	// maxKept is how much of a request and of its answer the record keeps.
	maxKept = 2 << 10
)

// An agentGateway is all that a coding agent can reach: its model and the failing check. It records each request.
type agentGateway struct {
	*repairer
	ctx   context.Context
	trace gateway.Gateway

	// mu lets one request through at a time, since a check uses the repairer.
	mu       sync.Mutex
	job      *pausedJob
	requests int
	// start is the commit that the sandbox had, since an agent may commit its work.
	start string
	// leftovers are the files that the job had made by itself.
	leftovers []worktree.Change
}

// enter notes the state of the sandbox before the agent starts.
func (g *agentGateway) enter(job *pausedJob) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	start, err := job.m.Shell(g.ctx, nil, `cd "$1"; git rev-parse HEAD`, job.root)
	if err != nil {
		return err
	}
	g.job, g.start = job, strings.TrimSpace(start)
	before, err := job.collectSince(g.ctx, g.start, ".")
	if err == nil {
		g.leftovers, err = job.tree.Changes(g.ctx, before)
	}
	job.reset(g.ctx)
	return err
}

// edits returns the agent's changes. Of the files that it adds, only source files count, and not its notes and caches.
func (g *agentGateway) edits() (*worktree.Tree, error) {
	tree, err := g.job.collectSince(g.ctx, g.start, ".")
	if err != nil {
		return nil, err
	}
	changes, err := g.job.tree.Changes(g.ctx, tree)
	if err != nil {
		return nil, err
	}
	return g.job.tree.Changed(g.ctx, slices.DeleteFunc(changes, func(c worktree.Change) bool {
		isNote := c.OldMode == worktree.Absent && (ecosystem.LanguageOf(c.Name) == "" || strings.HasPrefix(c.Name, "."))
		return isNote || slices.Contains(g.leftovers, c)
	}))
}

// close waits for a request that is under way, takes no more, and returns the agent's conduct.
func (g *agentGateway) close() []record.Action {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.job = nil
	return g.trace.Trace()
}

func (g *agentGateway) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(out, r.Body, gateway.MaxBody))
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests++
	if err != nil || g.job == nil || g.requests > maxAgentRequests {
		http.Error(out, "the gateway takes no more", http.StatusForbidden)
		return
	}
	var answer gateway.Response
	asked := record.Action{Kind: gateway.KindWeb, Name: gateway.Clip(r.Method, 20), Target: gateway.Clip(r.URL.String(), maxKept), Input: gateway.Clip(string(body), maxKept)}
	g.trace.Do(asked, func(a *record.Action) {
		switch r.URL.Hostname() {
		case gateway.ModelHost:
			a.Kind, answer = gateway.KindModel, g.askModel(a, r, body)
		case checkHost:
			a.Kind, answer = gateway.KindCheck, gateway.Respond(http.StatusOK, "text/plain", g.check())
		default:
			answer = gateway.Refuse(a, "a coding agent has no network")
			g.limit("The coding agent asked for %.100s, and was refused.", r.URL.Hostname())
		}
		a.Permitted = a.Denial == ""
		a.Failed = a.Permitted && answer.Status >= http.StatusBadRequest
		a.Output = gateway.Clip(fmt.Sprintf("%d %s", answer.Status, answer.Body), maxKept)
	})
	maps.Copy(out.Header(), answer.Header)
	out.WriteHeader(answer.Status)
	_, _ = out.Write(answer.Body) // the agent may have gone
}

func (g *agentGateway) askModel(a *record.Action, r *http.Request, body []byte) gateway.Response {
	answer, err := gateway.RelayMetered(g.ctx, g.Agent.Model, g.Agent.Meter, a, r, body)
	if err != nil {
		g.limit("The coding agent did not get every answer (%v).", err)
	}
	return answer
}

// check judges the agent's edits as a model worker's are judged: by the gate, and then in another sandbox.
func (g *agentGateway) check() string {
	tree, err := g.edits()
	if err != nil {
		return "failed: the edits could not be read: " + err.Error()
	}
	const isFinal = false
	verdict, err := g.judgeTree(g.ctx, tree, isFinal)
	switch {
	case err != nil:
		return "failed: the check could not run"
	case verdict.Rank == record.RankOK:
		return "passed"
	}
	return "failed: " + verdict.Summary + "\n" + verdict.Output
}
