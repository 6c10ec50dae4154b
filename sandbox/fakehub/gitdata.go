package fakehub

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"path"
	"slices"
	"strings"
)

const maxContentBytes = 1 << 20

var treeModes = []string{"100644", "100755", "120000", "160000"}

func getContent(c *call) reply {
	file := c.PathValue("path")
	name := cmp.Or(c.URL.Query().Get("ref"), "HEAD") + ":" + file
	content, err := c.repo.git.Output(c.Context(), nil, "cat-file", "blob", "--end-of-options", name)
	if err != nil {
		return notFound()
	}
	sha, _ := c.repo.git.Line(c.Context(), "rev-parse", "--verify", "--end-of-options", name)
	url := c.repo.url("/contents/" + file)
	body := object{
		"type": "file", "name": path.Base(file), "path": file, "sha": sha, "size": len(content), "url": url,
		"encoding": "base64", "content": base64.StdEncoding.EncodeToString(content),
		"_links": object{"self": url, "git": nil, "html": nil}, "git_url": nil, "html_url": nil, "download_url": nil,
	}
	if c.Header.Get("Accept") == rawContent {
		c.raw = content
	}
	if len(content) > maxContentBytes {
		body["encoding"], body["content"] = "none", ""
	}
	return reply{http.StatusOK, body}
}

func getRef(c *call) reply {
	ref := "refs/" + c.PathValue("ref")
	sha, err := c.repo.git.Line(c.Context(), "show-ref", "--verify", "--hash", ref)
	if err != nil {
		return notFound()
	}
	return reply{http.StatusOK, c.repo.refJSON(ref, sha)}
}

func createBlob(c *call) reply {
	var request struct{ Content, Encoding string }
	if !c.decode(&request) {
		return badJSON()
	}
	if request.Encoding == "base64" {
		content, err := base64.StdEncoding.DecodeString(request.Content)
		if err != nil {
			return invalid("The content is not base64: %v", err)
		}
		request.Content = string(content)
	}
	sha, err := c.repo.writeBlob(c.Context(), request.Content)
	if err != nil {
		return invalid("%v", err)
	}
	return reply{http.StatusCreated, object{"sha": sha, "url": c.repo.url("/git/blobs/" + sha)}}
}

func createTree(c *call) reply {
	var request struct {
		Base string `json:"base_tree"`
		Tree []treeEntry
	}
	if !c.decode(&request) {
		return badJSON()
	}
	for _, entry := range request.Tree {
		if !slices.Contains(treeModes, entry.Mode) {
			return invalid("Must supply a valid tree.mode")
		}
	}
	sha, err := c.repo.writeTree(c.Context(), request.Base, request.Tree)
	if err != nil {
		return invalid("%v", err)
	}
	if request.Base != "" && c.repo.changesWorkflows(c.Context(), request.Base, sha) {
		if refusal, ok := c.permit("workflows:write"); !ok {
			return refusal
		}
	}
	listing, err := c.repo.git.Line(c.Context(), "ls-tree", "-z", sha)
	if err != nil {
		return invalid("%v", err)
	}
	entries := []object{}
	for line := range strings.SplitSeq(listing, "\x00") {
		if about, name, ok := strings.Cut(line, "\t"); ok {
			fields := strings.Fields(about)
			entries = append(entries, object{"path": name, "mode": fields[0], "type": fields[1], "sha": fields[2]})
		}
	}
	return reply{http.StatusCreated, object{"sha": sha, "url": c.repo.url("/git/trees/" + sha), "tree": entries, "truncated": false}}
}

func createCommit(c *call) reply {
	var request struct {
		Message, Tree string
		Parents       []string
	}
	if !c.decode(&request) {
		return badJSON()
	}
	sha, err := c.repo.writeCommit(c.Context(), Bot, request.Message, request.Tree, request.Parents)
	if err != nil {
		return invalid("%v", err)
	}
	return c.commitReply(http.StatusCreated, sha)
}

func getCommit(c *call) reply { return c.commitReply(http.StatusOK, c.PathValue("commit_sha")) }

func (c *call) commitReply(status int, sha string) reply {
	out, err := c.repo.git.Line(c.Context(), "log", "-1", "--format=%T%n%P%n%an%n%aI%n%B", "--end-of-options", sha, "--")
	if err != nil {
		return notFound()
	}
	fields := strings.SplitN(out, "\n", 5)
	tree, name, date, message := fields[0], fields[2], fields[3], fields[4]
	link := func(sha string) object {
		return object{"sha": sha, "url": c.repo.url("/git/commits/" + sha), "html_url": c.repo.webURL("/commit/" + sha)}
	}
	parents := []object{}
	for parent := range strings.FieldsSeq(fields[1]) {
		parents = append(parents, link(parent))
	}
	author := object{"name": name, "email": email(name), "date": date}
	return reply{status, with(link(sha), object{
		"node_id": sha, "message": message, "author": author, "committer": author, "parents": parents,
		"tree":         object{"sha": tree, "url": c.repo.url("/git/trees/" + tree)},
		"verification": object{"verified": false, "reason": "unsigned", "signature": nil, "payload": nil, "verified_at": nil},
	})}
}

func createRef(c *call) reply {
	var request struct{ Ref, SHA string }
	if !c.decode(&request) {
		return badJSON()
	}
	if !strings.HasPrefix(request.Ref, "refs/heads/") || !c.repo.hasCommit(c.Context(), request.SHA) {
		return invalid("Object does not exist")
	}
	if _, err := c.repo.git.Line(c.Context(), "update-ref", request.Ref, request.SHA, noCommit); err != nil {
		return invalid("Reference already exists")
	}
	return reply{http.StatusCreated, c.repo.refJSON(request.Ref, request.SHA)}
}

func deleteRef(c *call) reply {
	if getRef(c).status != http.StatusOK {
		return invalid("Reference does not exist")
	}
	if _, err := c.repo.git.Line(c.Context(), "update-ref", "-d", "refs/"+c.PathValue("ref")); err != nil {
		return invalid("%v", err)
	}
	return reply{status: http.StatusNoContent}
}

func (r *Repo) refJSON(ref, sha string) object {
	return object{
		"ref": ref, "node_id": ref, "url": r.url("/git/" + ref),
		"object": object{"type": "commit", "sha": sha, "url": r.url("/git/commits/" + sha)},
	}
}
