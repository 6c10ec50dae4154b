package runner

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

// maxArchive bounds an action's repository, packed and unpacked.
const maxArchive = 256 << 20

// An origin is the repository that a workflow or action came from. The zero value is the project.
type origin struct{ repository, ref string }

func (o origin) of(uses *pipeline.Uses) origin {
	if uses.Kind == pipeline.Remote {
		return origin{uses.Owner + "/" + uses.Repo, uses.Ref}
	}
	return o
}

var (
	validRepository = lazy.Regexp(`^\w[\w.-]*/\.?\w[\w.-]*$`)
	validRef        = lazy.Regexp(`^\w[\w.+-]*(/\w[\w.+-]*)*$`)
)

// archive returns a repository's files as a gzipped tar with one folder at its top.
func (w *Workspace) archive(ctx context.Context, from origin) ([]byte, error) {
	key := from.repository + "@" + from.ref
	w.mu.Lock()
	if w.archives[key] == nil {
		w.archives[key] = sync.OnceValues(func() ([]byte, error) { return w.fetchArchive(ctx, from) })
	}
	fetch := w.archives[key]
	w.mu.Unlock()
	data, err := fetch()
	if err != nil {
		return nil, unsupported(fmt.Sprintf("%s could not be fetched (%v); allow github in PIPEPROOF_EGRESS_ALLOW, "+
			"put a clone of it in PIPEPROOF_ACTIONS_MIRROR, or %s", key, err, running.GiveCommand))
	}
	return data, nil
}

func (w *Workspace) fetchArchive(ctx context.Context, from origin) ([]byte, error) {
	if from == (origin{}) {
		return gitArchive(ctx, w.Tree.Git(), w.Tree.Commit)
	}
	if !validRepository().MatchString(from.repository) || !validRef().MatchString(from.ref) {
		return nil, errors.New("that is no repository and ref")
	}
	if repo, ok := w.mirrored(from.repository); ok {
		return gitArchive(ctx, repo, from.ref)
	}
	return w.Get(ctx, fmt.Sprintf("%s/%s/archive/%s.tar.gz", running.GitHubURL, from.repository, from.ref), "*/*")
}

// Get reads a URL for the host, through the same allowlist and recording as the jobs.
func (w *Workspace) Get(ctx context.Context, url, accept string) ([]byte, error) {
	session, err := w.recording.Open(egress.Record)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := (&http.Client{Transport: session}).Do(request)
	if refusal, ok := errors.AsType[*egress.Refusal](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxArchive))
}

// reachable asks once for each URL, so that every run of a job gets the same answer.
func (w *Workspace) reachable(ctx context.Context, url string) bool {
	if known, ok := w.reached.Load(url); ok {
		return known.(bool)
	}
	session, err := w.recording.Open(egress.Record)
	if err != nil {
		return false
	}
	defer session.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, url, nil)
	if err != nil {
		return false
	}
	response, err := (&http.Client{Transport: session, Timeout: 20 * time.Second}).Do(request)
	if err == nil {
		defer response.Body.Close()
	}
	known, _ := w.reached.LoadOrStore(url, err == nil && response.StatusCode == http.StatusOK)
	return known.(bool)
}

// Registry returns the address of this machine's registry of a kind, with no slash at its end.
func (w *Workspace) Registry(kind string) string {
	for _, registry := range w.runner.Proxy.Registries() {
		if registry.Kind == kind {
			return strings.TrimSuffix(registry.URL, "/")
		}
	}
	return ""
}

func gitArchive(ctx context.Context, repo hostgit.Repo, ref string) ([]byte, error) {
	commit, err := repo.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	// Git would run the program that tar.tgz.command names, so it is not asked to compress.
	cmd := repo.Command(ctx, "archive", "--format=tar", "--prefix=top/", commit)
	plain, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, err = io.Copy(zip, http.MaxBytesReader(nil, plain, maxArchive))
	err = errors.Join(err, zip.Close(), plain.Close(), cmd.Wait())
	return packed.Bytes(), err
}

// loadWorkflow reads a reusable workflow. A local path is one of the repository that calls it.
func (w *Workspace) loadWorkflow(ctx context.Context, uses *pipeline.Uses, caller origin) (*pipeline.Workflow, origin, error) {
	from, name := caller.of(uses), uses.Path
	var data []byte
	var err error
	if from == (origin{}) {
		data, err = pipeline.ReadFile(w.Files, name)
	} else if data, err = w.archive(ctx, from); err == nil {
		data, err = fileInArchive(data, name)
		name = from.repository + "/" + name
	}
	if err != nil {
		return nil, from, fmt.Errorf("the workflow that it calls could not be read: %w", err)
	}
	workflow, err := pipeline.ReadWorkflow(name, data)
	return workflow, from, err
}

func fileInArchive(archive []byte, name string) ([]byte, error) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(io.LimitReader(plain, maxArchive)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("the repository has no %s", name)
		} else if err != nil {
			return nil, err
		}
		if _, path, _ := strings.Cut(header.Name, "/"); path == name {
			return io.ReadAll(io.LimitReader(files, pipeline.MaxFileBytes+1))
		}
	}
}
