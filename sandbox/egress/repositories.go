package egress

import (
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// Repositories finds the host's copy of GitHub's repository owner/name, if there is one.
type Repositories func(ctx context.Context, name string) (hostgit.Repo, bool)

// ServeRepositories has the session answer, in GitHub's place, the git fetches,
// archives and raw files of the repositories that find knows. Nothing leaves the
// machine for these, so they need no allowlist, and are neither recorded nor listed
// among the session's requests. Call it before the session is used.
func (s *Session) ServeRepositories(find Repositories) {
	s.repositories, s.gitSlots = find, make(chan struct{}, maxGitAnswers)
}

// maxGitAnswers bounds the git processes that one sandbox can keep running on the host, where its caps do not hold.
const maxGitAnswers = 4

const repositoryPattern = `(?P<name>\w[\w.-]*/\.?\w[\w.-]*?)(?:\.git)?`

// repositoryURLs match a host and path, and name what is asked for.
var repositoryURLs = []*regexp.Regexp{
	regexp.MustCompile(`^github\.com/` + repositoryPattern + `/(?P<form>info/refs|git-upload-pack)$`),
	regexp.MustCompile(`^github\.com/` + repositoryPattern + `/archive/(?P<ref>.+)\.(?P<form>tar\.gz|zip)$`),
	regexp.MustCompile(`^codeload\.github\.com/` + repositoryPattern + `/(?:legacy\.)?(?P<form>tar\.gz|zip)/(?P<ref>.+)$`),
	regexp.MustCompile(`^(?:api\.github\.com/repos|github\.com)/` + repositoryPattern + `/(?P<form>tar|zip)ball(?:/(?P<ref>.+))?$`),
	regexp.MustCompile(`^(?P<form>raw)\.githubusercontent\.com/` + repositoryPattern + `/(?P<ref>(?:refs/\w+/)?[^/]+)/(?P<file>.+)$`),
}

// A repositoryRequest is what one of repositoryURLs asks for.
type repositoryRequest struct{ name, form, ref, file string }

func parseRepositoryURL(u *url.URL) (repositoryRequest, bool) {
	for _, pattern := range repositoryURLs {
		match := pattern.FindStringSubmatch(u.Host + u.Path)
		if match == nil {
			continue
		}
		part := func(name string) string {
			if i := pattern.SubexpIndex(name); i >= 0 {
				return match[i]
			}
			return ""
		}
		return repositoryRequest{name: part("name"), form: part("form"), ref: cmp.Or(part("ref"), "HEAD"), file: part("file")}, true
	}
	return repositoryRequest{}, false
}

// refName keeps out revision syntax, such as a search of the history.
var refName = regexp.MustCompile(`^\w[\w./+@-]*$`)

// serveRepository reports whether it answered. A push, and a ref that the host's copy lacks, go the usual way.
func (s *Session) serveRepository(w http.ResponseWriter, req *http.Request, u *url.URL) bool {
	asked, ok := parseRepositoryURL(u)
	if !ok || s.repositories == nil {
		return false
	}
	ctx := req.Context()
	repo, ok := s.repositories(ctx, asked.name)
	if !ok {
		return false
	}
	select {
	case s.gitSlots <- struct{}{}:
		defer func() { <-s.gitSlots }()
	case <-ctx.Done():
		return true // the job has hung up
	}
	if asked.form == "info/refs" || asked.form == "git-upload-pack" {
		return serveFetch(w, req, repo)
	}
	if req.Method != http.MethodGet || !refName.MatchString(asked.ref) {
		return false
	}
	commit, err := repo.Resolve(ctx, asked.ref)
	if err != nil {
		return false
	}
	if asked.form == "raw" {
		if err := stream(ctx, repo, nil, w, "cat-file", "blob", commit+":"+asked.file); err != nil {
			http.NotFound(w, req)
		}
		return true
	}
	abortOn(writeArchive(ctx, w, repo, commit, asked))
	return true
}

func serveFetch(w http.ResponseWriter, req *http.Request, repo hostgit.Repo) bool {
	advertises := req.Method == http.MethodGet && req.URL.Query().Get("service") == "git-upload-pack"
	fetches := req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/git-upload-pack")
	if !advertises && !fetches {
		return false
	}
	args := []string{"-c", "uploadpack.allowFilter=true", "-c", "uploadpack.allowAnySHA1InWant=true", "upload-pack", "--stateless-rpc", "."}
	isVersion2 := strings.Contains(req.Header.Get("Git-Protocol"), "version=2")
	if isVersion2 {
		repo.Env = append(slices.Clone(repo.Env), "GIT_PROTOCOL=version=2")
	}
	if advertises {
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		if !isVersion2 {
			_, _ = io.WriteString(w, "001e# service=git-upload-pack\n0000")
		}
		abortOn(stream(req.Context(), repo, nil, w, append(args, "--advertise-refs")...))
		return true
	}
	query, err := gitQuery(req)
	if err != nil {
		http.Error(w, "pipeproof: the git request cannot be read", http.StatusBadRequest)
		return true
	}
	w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	_ = stream(req.Context(), repo, strings.NewReader(query), w, args...) // git tells the client what went wrong
	return true
}

func gitQuery(req *http.Request) (string, error) {
	body := req.Body
	if req.Header.Get("Content-Encoding") == "gzip" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			return "", err
		}
	}
	query, err := io.ReadAll(http.MaxBytesReader(nil, body, maxGitQuery))
	return string(query), err
}

// writeArchive names the top folder as GitHub does: shop-1.2 for the tag v1.2.
func writeArchive(ctx context.Context, w io.Writer, repo hostgit.Repo, commit string, asked repositoryRequest) error {
	label := strings.TrimPrefix(strings.TrimPrefix(asked.ref, "refs/heads/"), "refs/tags/")
	if versionTag.MatchString(label) {
		label = label[1:]
	}
	prefix := path.Base(asked.name) + "-" + strings.ReplaceAll(label, "/", "-") + "/"
	if asked.form == "zip" {
		return repo.Archive(ctx, w, "zip", prefix, commit)
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err := repo.Archive(ctx, packed, "tar", prefix, commit); err != nil {
		return err
	}
	return packed.Close()
}

var versionTag = regexp.MustCompile(`^v\d`)

func stream(ctx context.Context, repo hostgit.Repo, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := repo.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return cmd.Run()
}

// abortOn hangs up, so that the client cannot take a part for the whole.
func abortOn(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}
