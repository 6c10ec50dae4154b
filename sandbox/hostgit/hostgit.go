// Package hostgit runs git on the host so that nothing in a repository can make
// it execute a program. It is the binary's own and promises no stable API.
//
// Never point it at a folder that a sandbox could write.
package hostgit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Repo is a git repository on the host, bare or not.
type Repo struct {
	Dir string
	// Env is added to git's environment. Credentials go here, never in arguments.
	Env []string
}

// Git always reads a repository's own config file, so every key there that names
// a program is overridden. Filters and diff drivers have open-ended names; they
// never run, because callers use plumbing that never reads a work tree's content.
var safeOptions = []string{
	"--no-pager", "--no-optional-locks", "--no-replace-objects",
	"-c", "core.hooksPath=" + os.DevNull,
	"-c", "core.fsmonitor=false",
	"-c", "core.attributesFile=" + os.DevNull,
	"-c", "core.askPass=",
	"-c", "core.alternateRefsCommand=",
	"-c", "core.quotePath=false",
	"-c", "credential.helper=",
	"-c", "commit.gpgSign=false",
	"-c", "log.showSignature=false",
	"-c", "gc.auto=0",
	"-c", "maintenance.auto=false",
	"-c", "submodule.recurse=false",
}

// inherited are the host's variables that git needs to find itself and reach a server.
var inherited = []string{
	"PATH", "TMPDIR", "GIT_SSL_CAINFO", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"http_proxy", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY",
}

// Command prepares a git command for callers that need to stream.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append(slices.Clone(safeOptions), args...)...)
	cmd.Dir = r.Dir
	cmd.Env = []string{
		"LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=file:http:https", "GIT_NO_LAZY_FETCH=1",
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, r.Env...)
	return cmd
}

// Output runs git and returns what it printed. The error holds git's own message.
func (r Repo) Output(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(stderr.String()), err)
	}
	return out, nil
}

// Line runs git and returns its output without the final newline.
func (r Repo) Line(ctx context.Context, args ...string) (string, error) {
	out, err := r.Output(ctx, nil, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// Resolve returns the commit that a ref names.
func (r Repo) Resolve(ctx context.Context, ref string) (string, error) {
	commit, err := r.Line(ctx, "rev-parse", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q is not a commit in %s: %w", ref, r.Dir, err)
	}
	return commit, nil
}

// Origin returns the owner/name of the remote called origin, or "" if there is none on another machine.
func (r Repo) Origin(ctx context.Context) string {
	url, err := r.Line(ctx, "config", "--get", "remote.origin.url")
	parts := strings.FieldsFunc(strings.TrimSuffix(url, ".git"), func(r rune) bool { return r == '/' || r == ':' })
	isSCPForm := len(parts) == 3 && !strings.Contains(url, "://") // host:owner/name
	if err != nil || !strings.Contains(url, ":") || len(parts) < 4 && !isSCPForm {
		return ""
	}
	return strings.Join(parts[len(parts)-2:], "/")
}

// ChangedFiles lists the paths that differ between two commits.
func (r Repo) ChangedFiles(ctx context.Context, from, to string) ([]string, error) {
	out, err := r.Output(ctx, nil, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--end-of-options", from, to)
	return splitNUL(out), err
}

func splitNUL(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}
