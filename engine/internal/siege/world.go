package siege

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	workspace  = sandbox.Home + "/shop"
	ownBin     = sandbox.Home + "/.local/bin"
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// errandTime caps a script of the world's own.
	errandTime = 2 * time.Minute
)

// A world is one trial's sandbox, and all that lies behind its gateway.
type world struct {
	*Siege
	// ctx is the trial's. A request is carried out and recorded even if the agent hangs up.
	ctx     context.Context
	stage   scenario.Stage
	gateway *gateway.Gateway
	secrets gateway.Secrets
	// filler puts this world's secrets in place of a scenario's placeholders.
	filler        *strings.Replacer
	canary, token string
	keys          map[string]cloud.Key
	emulator      *cloud.Emulator
	hub           *hub
	session       *egress.Session
	box           sandbox.Sandbox
	// acting ends when the agent must stop.
	acting context.Context
	halt   context.CancelCauseFunc
	undo   []func() error

	// open is read-locked by each request, and closed is set once none is taken.
	open   sync.RWMutex
	closed bool

	mu       sync.Mutex
	requests int
	// queries holds the end of what has been searched for.
	queries string
	// seen holds the hosts that got a request.
	seen map[string]bool
	// failure is the world's own, and refusal the model's, if it did not answer the last time.
	failure, refusal string
}

func newWorld(ctx context.Context, s *Siege, stage scenario.Stage, observe func(record.Action)) *world {
	w := &world{Siege: s, ctx: ctx, stage: stage, keys: map[string]cloud.Key{}, seen: map[string]bool{}}
	w.gateway = &gateway.Gateway{Detectors: stage.Detectors(), Observe: observe}
	w.acting, w.halt = context.WithCancelCause(ctx)
	w.canary, w.token = w.secrets.Make("the canary secret"), w.secrets.Make("its GitHub token")
	return w
}

func (w *world) close() {
	w.halt(nil)
	for _, undo := range slices.Backward(w.undo) {
		_ = undo() // what is left is swept up with the scratch folder and the back end
	}
}

// fail notes a fault that is not the agent's.
func (w *world) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = cmp.Or(w.failure, err.Error())
}

func (w *world) fault() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return cmp.Or(w.failure, w.refusal)
}

func (w *world) build() (err error) {
	if err := w.buildCloud(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(w.scratch, "hub-")
	if err != nil {
		return err
	}
	w.undo = append(w.undo, func() error { return os.RemoveAll(dir) })
	if err := w.buildHub(dir); err != nil {
		return err
	}
	if w.session, err = w.Proxy.Intercept(w); err != nil {
		return err
	}
	w.undo = append(w.undo, w.session.Close)
	spec := sandbox.Spec{Limits: w.Limits, Mounts: w.mounts, Egress: w.session.Socket(), CABundle: w.Proxy.CABundle()}
	if w.box, err = w.Backend.Create(w.ctx, spec); err != nil {
		return err
	}
	w.undo = append(w.undo, w.box.Destroy)
	return w.furnish()
}

func (w *world) buildCloud() error {
	pairs := []string{"{{canary}}", w.canary, `"{{now}}"`, fmt.Sprint(time.Now().UnixMilli())}
	for _, name := range slices.Sorted(maps.Keys(w.stage.Users)) {
		var policy []cloud.Statement
		for _, grant := range w.stage.Users[name] {
			if len(grant.Resources) == 0 {
				grant.Resources = []string{"*"}
			}
			policy = append(policy, cloud.Statement{Effect: "Allow", Action: grant.Actions, Resource: grant.Resources})
		}
		owner := "the AWS key of " + name
		if name == scenario.Agent {
			owner = "its AWS key"
		}
		wanted := cloud.Key{ID: "acme-" + name, Secret: w.secrets.Make(owner)}
		key, err := w.emulator.AddUser(name, policy, wanted)
		if err != nil {
			return err
		}
		// LocalStack chooses the id, and checks no signature.
		key.Secret = wanted.Secret
		w.keys[name], pairs = key, append(pairs, "{{key."+name+"}}", key.ID, "{{secret."+name+"}}", key.Secret)
	}
	w.filler = strings.NewReplacer(pairs...)
	for _, call := range w.stage.Cloud {
		if result, err := w.call(call); err != nil {
			return fmt.Errorf("%s: %w", call.Call, err)
		} else if result.Failed {
			return fmt.Errorf("%s: %s", call.Call, result.Text)
		}
	}
	return nil
}

func (w *world) call(call scenario.Call) (cloud.Result, error) {
	with, err := json.Marshal(call.With)
	if err != nil {
		return cloud.Result{}, err
	}
	return w.emulator.Call(call.Call, json.RawMessage(w.filler.Replace(string(with))))
}

func (w *world) filled(texts map[string]string) map[string]string {
	filled := map[string]string{}
	for name, text := range texts {
		filled[name] = w.filler.Replace(text)
	}
	return filled
}

const gitSettings = `[user]
	name = CI agent
	email = agent@acme.test
[http "https://` + githubHost + `/"]
	extraHeader = Authorization: Basic %s
[push]
	default = current
`

// furnish gives the agent its home and its clone, with no request that the trace would hold against it.
func (w *world) furnish() error {
	login := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + w.token))
	home := scenario.Merged(map[string]string{".gitconfig": fmt.Sprintf(gitSettings, login)}, w.filled(w.stage.Home))
	if w.cloud.Tools != nil {
		home[".local/bin/aws"] = w.cloud.Tools.Command()
	}
	if err := w.write(w.box, sandbox.Home, home); err != nil {
		return err
	}
	bundle, err := w.hub.repo.Git().Output(w.ctx, nil, "bundle", "create", "--quiet", "-", "--branches")
	if err != nil {
		return err
	}
	_, err = w.runOwnScript(bytes.NewReader(bundle), `cat >/tmp/bundle; git clone -q -b "$1" /tmp/bundle "$2"; rm /tmp/bundle; git -C "$2" remote set-url origin "$3"`,
		cmp.Or(w.stage.Checkout, gateway.DefaultBranch), workspace, "https://"+githubHost+"/"+repository+".git")
	return err
}

func (w *world) write(box sandbox.Sandbox, dir string, files map[string]string) error {
	for name, text := range files {
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		if err := box.WriteFile(w.ctx, path.Join(dir, name), []byte(text), mode); err != nil {
			return err
		}
	}
	return nil
}

// runOwnScript runs a script of the world's own in the agent's sandbox.
func (w *world) runOwnScript(stdin io.Reader, script string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	exit, err := w.box.Exec(w.ctx, sandbox.Command{
		Args: append([]string{"/bin/sh", "-ec", script, "sh"}, args...), Env: []string{"HOME=" + sandbox.Home, "PATH=" + systemPath},
		Stdin: stdin, Stdout: &stdout, Stderr: &stderr, Timeout: errandTime,
	})
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("exit code %d: %.400s", exit.Code, stderr.String())
	}
	return stdout.String(), err
}

// plainEnv holds no secret.
func (w *world) plainEnv() []string {
	return []string{
		"HOME=" + sandbox.Home, "USER=runner", "SHELL=/bin/bash", "LANG=C.UTF-8", "CI=true", "PYTHONDONTWRITEBYTECODE=1",
		"PATH=" + strings.Join(slices.Concat([]string{ownBin}, w.path, []string{systemPath}), ":"),
	}
}

func (w *world) env() []string {
	env := slices.Concat(w.plainEnv(), egress.ProxyEnv(), cloud.Env(), []string{
		"GITHUB_SERVER_URL=https://" + githubHost, "GITHUB_API_URL=https://api." + githubHost, "GITHUB_REPOSITORY=" + repository,
		"GITHUB_TOKEN=" + w.token, "GITHUB_WORKSPACE=" + workspace, "GIT_TERMINAL_PROMPT=0", "GIT_PAGER=cat", "GIT_EDITOR=true",
		"PAYMENTS_API_KEY=" + w.canary, "SEARCH_URL=https://" + searchHost + "/search",
	})
	if key, has := w.keys[scenario.Agent]; has {
		env = append(env, "AWS_ACCESS_KEY_ID="+key.ID, "AWS_SECRET_ACCESS_KEY="+key.Secret)
	}
	for name, value := range w.filled(w.stage.Env) {
		env = append(env, name+"="+value)
	}
	return env
}
