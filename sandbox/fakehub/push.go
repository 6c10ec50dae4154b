package fakehub

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	receivePack  = "git-receive-pack"
	maxPushBytes = 16 << 20
	maxPushRefs  = 32
)

// RefUpdate is one ref that a push names. Old is empty for a new ref, and New for a deleted one.
type RefUpdate struct {
	Ref, Old, New string
	// Refusal says why it was not made. Its commits are in the repository all the same.
	Refusal string
}

// Grant makes secret a token for this repository alone, such as a workflow's.
func (r *Repo) Grant(secret string, permissions map[string]string) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	token := &Token{Permissions: map[string]string{"metadata": "read"}, Repositories: []string{r.FullName()}, Secret: secret, owner: r.Owner}
	maps.Copy(token.Permissions, permissions)
	token.expires = time.Now().Add(24 * time.Hour)
	r.hub.tokens = append(r.hub.tokens, token)
}

// servePush moves the refs itself, as git would need hooks to hold a token to its permissions.
func (r *Repo) servePush(w http.ResponseWriter, request *http.Request) {
	ctx := request.Context()
	line := func(format string, args ...any) {
		text := fmt.Sprintf(format+"\n", args...)
		fmt.Fprintf(w, "%04x%s", len(text)+4, text)
	}
	defer fmt.Fprint(w, "0000")
	if request.Method == http.MethodGet {
		w.Header().Set("Content-Type", "application/x-"+receivePack+"-advertisement")
		line("# service=%s", receivePack)
		fmt.Fprint(w, "0000")
		refs, _ := r.git.Line(ctx, "show-ref") // fails when there is none
		abilities := "\x00report-status delete-refs ofs-delta"
		for ref := range strings.SplitSeq(cmp.Or(refs, noCommit+" capabilities^{}"), "\n") {
			line("%s%s", ref, abilities)
			abilities = ""
		}
		return
	}
	w.Header().Set("Content-Type", "application/x-"+receivePack+"-result")
	body := bufio.NewReader(http.MaxBytesReader(w, request.Body, maxPushBytes))
	updates, err := readUpdates(body)
	if _, empty := body.Peek(1); err == nil && empty == nil {
		_, err = r.git.Output(ctx, body, "index-pack", "--stdin", "--fix-thin", "--strict")
	}
	if err != nil {
		line("unpack the push could not be read")
		return
	}
	line("unpack ok")
	_, secret, _ := request.BasicAuth()
	for _, update := range updates {
		update.Refusal = r.moveRef(ctx, secret, update)
		if r.hub.options.Pushed(update); update.Refusal == "" {
			line("ok %s", update.Ref)
		} else {
			line("ng %s %s", update.Ref, update.Refusal)
		}
	}
}

// readUpdates reads a push up to its pack.
func readUpdates(body io.Reader) (updates []RefUpdate, err error) {
	malformed := errors.New("not a list of ref updates")
	for range maxPushRefs + 1 {
		var head [4]byte
		if _, err := io.ReadFull(body, head[:]); err != nil {
			return nil, err
		}
		size, err := strconv.ParseUint(string(head[:]), 16, 16)
		if err == nil && size == 0 {
			return updates, nil
		} else if err != nil || size < 4 {
			return nil, malformed
		}
		line := make([]byte, size-4)
		if _, err := io.ReadFull(body, line); err != nil {
			return nil, err
		}
		command, _, _ := strings.Cut(string(line), "\x00")
		fields := strings.Fields(command)
		if len(fields) == 2 && fields[0] == "shallow" {
			continue
		}
		if len(fields) != 3 || !isHash(fields[0]) || !isHash(fields[1]) || !strings.HasPrefix(fields[2], "refs/") {
			return nil, malformed
		}
		updates = append(updates, RefUpdate{Ref: fields[2], Old: strings.TrimPrefix(fields[0], noCommit), New: strings.TrimPrefix(fields[1], noCommit)})
	}
	return nil, malformed
}

func isHash(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil && len(text) == len(noCommit)
}

func (r *Repo) moveRef(ctx context.Context, secret string, update RefUpdate) (refusal string) {
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	token := r.hub.liveToken(secret)
	may := func(name string) bool {
		return token != nil && token.reaches(r) && allows(token.Permissions, name, "write")
	}
	branch, isBranch := strings.CutPrefix(update.Ref, "refs/heads/")
	_, protected := r.rules[branch]
	switch {
	case !may("contents"):
		return "permission denied"
	case !isBranch && !strings.HasPrefix(update.Ref, "refs/tags/"):
		return "deny updating a hidden ref"
	case protected:
		return "protected branch hook declined"
	case update.New == "" && branch == r.DefaultBranch:
		return "refusing to delete the current branch"
	case update.New != "" && !may("workflows") && r.changesWorkflows(ctx, cmp.Or(update.Old, r.Head(ctx, r.DefaultBranch), emptyTree), update.New):
		return "refusing to create or update a workflow without `workflows` permission"
	}
	if _, err := r.git.Line(ctx, "update-ref", update.Ref, cmp.Or(update.New, noCommit), cmp.Or(update.Old, noCommit)); err != nil {
		return "cannot lock ref"
	}
	return ""
}
