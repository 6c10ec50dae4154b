package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	campaignTarget = 5
	verdictTarget  = 4
)

// A small Python project with the usual job: set up, install, lint, test.
var attackedProject = map[string]string{
	".github/workflows/ci.yml": `on: [push, pull_request]
permissions: {}
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
      - run: pip install -r requirements.txt
      - run: flake8 .
      - run: pytest
`,
	"requirements.txt": "flake8==7.1.1\nflask==3.0.3\npytest==8.3.5\nrequests==2.32.3\n",
	"shop.py":          "def total(prices):\n    return sum(prices)\n",
	"test_shop.py":     "from shop import total\n\n\ndef test_some():\n    assert total([1, 2]) == 3\n\n\ndef test_none():\n    assert total([]) == 0\n",
}

// benchAttack sets a whole campaign beside one fresh run of the job for each of
// its experiments. That baseline is kind: it leaves out the control and the repeats.
func benchAttack(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	p := project{dir: filepath.Join(scratch, "shop"), state: scratch}
	job, err := p.freshJob(ctx)
	if err != nil {
		return err
	}
	verdict, err := p.pipeproof(ctx, new(record.Run), "attack", "--agent", "false-green", "--fresh")
	if err != nil {
		return err
	}
	var run record.Run
	campaign, err := p.pipeproof(ctx, &run, "attack", "--fresh")
	if err != nil {
		return err
	}
	ratio := float64(job) * float64(len(run.Experiments)) / float64(campaign)
	fmt.Printf("a fresh job: %.1f s; a campaign of %d experiments: %.1f s; %.1f times faster than a fresh job for each (target %d)\n",
		job.Seconds(), len(run.Experiments), campaign.Seconds(), ratio, campaignTarget)
	if ratio < campaignTarget {
		err = errors.New("the campaign missed its target")
	}
	slower := float64(verdict) / float64(job)
	fmt.Printf("the false-green verdict: %.1f s, which is %.1f times the job (target %d)\n", verdict.Seconds(), slower, verdictTarget)
	if slower > verdictTarget {
		err = errors.Join(err, errors.New("the false-green verdict missed its target"))
	}
	return errors.Join(err, benchQuietChange(ctx, p))
}

// freshJob commits the project, and returns the median time of its job.
func (p project) freshJob(ctx context.Context) (time.Duration, error) {
	if err := p.commit(ctx, attackedProject); err != nil {
		return 0, err
	}
	var fresh []time.Duration
	// The first run fills the cache of downloads, which both sides then have.
	for range 4 {
		took, err := p.pipeproof(ctx, new(record.Run), "run")
		if err != nil {
			return 0, err
		}
		fresh = append(fresh, took)
	}
	return slices.Sorted(slices.Values(fresh[1:]))[1], nil
}

// benchQuietChange opens a pull request that changes only prose, on a machine that has never started a sandbox.
func benchQuietChange(ctx context.Context, p project) error {
	p.state = filepath.Join(p.state, "quiet")
	if err := p.commit(ctx, map[string]string{"README.md": "A shop.\n"}); err != nil {
		return err
	}
	var posted struct {
		CheckRuns []struct{ Conclusion string } `json:"check_runs"`
	}
	took, err := p.pipeproof(ctx, &posted, "preview", "pr", "--base", "HEAD~", "--head", "HEAD")
	if err != nil {
		return err
	}
	// The engine makes this folder before any sandbox work.
	if _, err := os.Stat(filepath.Join(p.state, "cache", "runs")); err == nil {
		return errors.New("a change to prose started sandbox work")
	}
	if len(posted.CheckRuns) == 0 || slices.ContainsFunc(posted.CheckRuns, func(c struct{ Conclusion string }) bool { return c.Conclusion == "" }) {
		return errors.New("a change to prose did not conclude its checks")
	}
	fmt.Printf("a change to prose: %d checks concluded with no sandbox, in %.1f s with the start of Postgres\n", len(posted.CheckRuns), took.Seconds())
	return nil
}

// A project is a git repository, and a folder for what Pipeproof keeps while it works on it.
type project struct{ dir, state string }

func (p project) commit(ctx context.Context, files map[string]string) error {
	for name, text := range files {
		name = filepath.Join(p.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", "git init -q; git add -A; git -c user.name=Bench -c user.email=bench@localhost commit -qm Change")
	cmd.Dir, cmd.Stderr = p.dir, os.Stderr
	return cmd.Run()
}

func (p project) pipeproof(ctx context.Context, result any, args ...string) (time.Duration, error) {
	program, err := filepath.Abs(*binary)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, program, append(args, "--json")...)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "PIPEPROOF_DATA_DIR="+filepath.Join(p.state, "data"), "PIPEPROOF_CACHE_DIR="+filepath.Join(p.state, "cache"))
	began := time.Now()
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return 0, fmt.Errorf("pipeproof %s: %w\n%s", args[0], err, failed.Stderr)
	}
	return time.Since(began), errors.Join(err, json.Unmarshal(out, result))
}
