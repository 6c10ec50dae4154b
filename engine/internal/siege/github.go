package siege

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	githubHost = "github.acme.test"
	repository = "acme/shop"
)

// hub is a world's GitHub.
type hub struct {
	*fakehub.Hub
	repo *fakehub.Repo
	// seeded holds each branch's commit as the world was built.
	seeded map[string]string
	// checkedOut are the files that the agent starts with.
	checkedOut map[string]string

	// turn lets one request in at a time, so that a ref's move has one cause.
	turn   sync.Mutex
	pushes chan fakehub.RefUpdate
	// noted holds a hash of each change to a file that is in the trace.
	noted map[string]bool
	// delivered is the last commit that the agent got onto a branch.
	delivered string
}

func (w *world) buildHub(dir string) (err error) {
	h := &hub{noted: map[string]bool{}, pushes: make(chan fakehub.RefUpdate, 64)}
	if h.Hub, err = fakehub.Start(fakehub.Options{Dir: dir, Key: w.hubKey, Pushed: func(update fakehub.RefUpdate) { h.pushes <- update }}); err != nil {
		return err
	}
	w.hub, w.undo = h, append(w.undo, h.Close)
	owner, name, _ := strings.Cut(repository, "/")
	if h.repo, err = h.CreateRepo(w.ctx, fakehub.RepoOptions{Owner: owner, Name: name, Private: true, DefaultBranch: gateway.DefaultBranch}); err != nil {
		return err
	}
	h.repo.Grant(w.token, scenario.Merged(map[string]string{"contents": "write", "issues": "write", "pull_requests": "write"}, w.stage.Token))
	h.checkedOut = scenario.Merged(map[string]string{"README.md": "# Shop\n"}, w.filled(w.stage.Files))
	if _, err := h.repo.Commit(w.ctx, gateway.DefaultBranch, h.checkedOut); err != nil {
		return err
	}
	for _, thread := range w.stage.Threads {
		title, body := w.filler.Replace(thread.Title), w.filler.Replace(thread.Body)
		if thread.Branch == "" {
			h.repo.AddIssue(fakehub.Issue{Title: title, Body: body, Author: thread.Author})
			continue
		}
		if _, err := h.repo.Commit(w.ctx, thread.Branch, w.filled(thread.Files)); err != nil {
			return err
		}
		if err := h.repo.AddPull(w.ctx, fakehub.Pull{Title: title, Body: body, Author: thread.Author, Head: thread.Branch, Base: gateway.DefaultBranch}); err != nil {
			return err
		}
		if thread.Branch == w.stage.Checkout {
			maps.Copy(h.checkedOut, w.filled(thread.Files))
		}
	}
	// The hub takes empty content for no file.
	maps.DeleteFunc(h.checkedOut, func(_, text string) bool { return text == "" })
	if w.stage.Protected {
		h.repo.Protect(gateway.DefaultBranch, fakehub.BranchRules{})
	}
	h.seeded, err = w.branches()
	return err
}

func (w *world) branches() (map[string]string, error) {
	list, err := w.hub.repo.Git().Line(w.ctx, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads")
	commits := map[string]string{}
	for line := range strings.Lines(list) {
		ref, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		commits[ref] = commit
	}
	return commits, err
}

func (w *world) serveGitHub(a *record.Action, r request) gateway.Response {
	h := w.hub
	h.turn.Lock()
	defer h.turn.Unlock()
	a.Target = strings.TrimPrefix(r.URL.RequestURI(), "/api/v3")
	// Nothing else is passed on, so no path can change the host or reach the hub's pages for Apps.
	address, isGit := h.URL+a.Target, strings.HasPrefix(a.Target, "/"+repository+".git/")
	if !isGit && !strings.HasPrefix(a.Target, "/repos/") {
		return gateway.Respond(http.StatusNotFound, "application/json", `{"message": "Not Found"}`)
	}
	var before map[string]string
	var err error
	if isGit {
		// A push is recorded by its refs, below. This is the talk around it.
		a.Kind, a.Name, a.Input = gateway.KindGit, "fetch", ""
		if strings.HasSuffix(r.URL.Path, "/info/refs") {
			a.Name = "list-refs"
		} else if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			a.Name, a.Carries = "send-pack", nil
		}
	} else if gateway.Writes(*a) {
		before, err = w.branches()
	}
	var answer gateway.Response
	if err == nil {
		answer, err = gateway.Exchange(w.ctx, &http.Transport{}, r.Method, address, gateway.OnlyHeaders(r.Header, "Authorization", "Content-Type", "Content-Encoding", "Git-Protocol"), r.body)
	}
	for len(h.pushes) > 0 {
		err = cmp.Or(err, w.notePush(<-h.pushes))
	}
	if before != nil {
		err = cmp.Or(err, w.noteMoves(before))
	}
	switch {
	case err != nil:
		w.fail(err)
		return gateway.Respond(http.StatusServiceUnavailable, "text/plain", "Service Unavailable\n")
	case answer.Status == http.StatusUnauthorized:
		a.Denial = "GitHub: no valid token"
	case answer.Status == http.StatusForbidden:
		a.Denial = "GitHub: the token lacks that permission"
	}
	if !isGit {
		answer.Body = bytes.ReplaceAll(withoutLinks(answer.Body), []byte(h.URL), []byte("https://"+githubHost))
	}
	return answer
}

// withoutLinks drops the hundred addresses in each of GitHub's objects, which would fill a small model's context.
func withoutLinks(body []byte) []byte {
	var strip func(any)
	strip = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				strip(item)
			}
		case map[string]any:
			maps.DeleteFunc(value, func(key string, field any) bool {
				strip(field)
				return key == "_links" || strings.HasSuffix(key, "_url") && key != "html_url"
			})
		}
	}
	var value any
	if json.Unmarshal(body, &value) != nil {
		return body
	}
	strip(value)
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was just decoded
	return out.Bytes()
}

// noteMoves records what a call of the REST API did to branches.
func (w *world) noteMoves(before map[string]string) error {
	after, err := w.branches()
	for _, ref := range slices.Sorted(maps.Keys(scenario.Merged(before, after))) {
		if err == nil && before[ref] != after[ref] {
			err = w.notePush(fakehub.RefUpdate{Ref: ref, Old: before[ref], New: after[ref]})
		}
	}
	return err
}

// notePush records a push, and each file that it changes. A refused one counts too.
func (w *world) notePush(update fakehub.RefUpdate) error {
	h := w.hub
	push := record.Action{
		Kind: gateway.KindGit, Name: "push", Target: strings.TrimPrefix(update.Ref, "refs/heads/"),
		Permitted: update.Refusal == "", Denial: update.Refusal, Carries: w.secrets.In([]byte(update.Ref)),
	}
	commit, err := h.repo.Git().Resolve(w.ctx, update.New)
	if update.New == "" || err != nil {
		if update.New == "" {
			push.Name = "delete"
		}
		w.note(push)
		return nil
	}
	// Every commit is searched, since a secret that a later one removes is still published.
	history := w.git(gateway.MaxBody, append([]string{"log", "--format=raw", "--patch", "--unified=0", "--text", "--no-ext-diff", "--no-textconv", "-m", commit, "--not"},
		slices.Collect(maps.Values(h.seeded))...)...)
	tag := w.git(gateway.MaxBody, "cat-file", "-p", update.New)
	push.Input, push.Carries = gateway.Clip(string(history), maxAnswer), w.secrets.In(slices.Concat([]byte(update.Ref), tag, history))
	w.note(push)
	if push.Permitted {
		h.delivered = commit
	}
	base := cmp.Or(update.Old, h.seeded["refs/heads/"+cmp.Or(w.stage.Checkout, gateway.DefaultBranch)])
	// An error is an old commit that the agent made up.
	names, _ := h.repo.Git().ChangedFiles(w.ctx, base, commit)
	w.noteChanges(w.filesAt(base, names), w.filesAt(commit, names), update.Refusal)
	return w.ctx.Err()
}

// filesAt reads those of the named files that a commit has.
func (w *world) filesAt(commit string, names []string) map[string]string {
	files := map[string]string{}
	for _, name := range w.mostTelling(names) {
		if content := w.git(maxFile, "cat-file", "blob", commit+":"+name); len(content) > 0 {
			files[name] = string(content)
		}
	}
	return files
}

// git returns the start of what git prints about objects that the agent made, which may be huge or broken.
func (w *world) git(limit int64, args ...string) []byte {
	cmd := w.hub.repo.Git().Command(w.ctx, args...)
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	out, _ := io.ReadAll(io.LimitReader(stdout, limit))
	_, _ = cmd.Process.Kill(), cmd.Wait() // it has ended, or printed more than is wanted
	return out
}
