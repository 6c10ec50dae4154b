package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

const (
	auditRounds = 15
	// The targets.
	auditMinSpeedup = 3
	auditMaxMiB     = 60
	auditMaxGrowth  = 12 // for ten times the files
)

var auditCorpus = flag.String("corpus", os.Getenv("PIPEPROOF_BENCH_CORPUS"), "a `folder` of repositories to audit (default: generated)")

// contender is a program to time, and what its rounds took.
type contender struct {
	name string
	argv []string
	// finished lists the exit codes of a run that did its work.
	finished  []int
	wall, cpu []time.Duration
	peakKiB   int64
}

func benchAudit(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for i := range 10 {
		if err := layCorpus(filepath.Join(scratch, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	corpus := filepath.Join(scratch, "0")
	workflows, _ := filepath.Glob(filepath.Join(corpus, "*", ".github", "workflows", "*.y*ml"))
	if len(workflows) == 0 {
		return errors.New("the corpus has no repository with a workflow")
	}
	ours := &contender{name: "pipeproof", argv: []string{*binary, "audit", "--offline", "--json", corpus}, finished: []int{0, 1}}
	tenfold := &contender{name: "pipeproof, 10x files", argv: []string{*binary, "audit", "--offline", "--json", scratch}, finished: []int{0, 1}}
	zizmor := &contender{name: "zizmor", argv: []string{"zizmor", "--offline", "--quiet", "--no-exit-codes", "--format=json", corpus}, finished: []int{0}}
	actionlint := &contender{name: "actionlint", argv: append([]string{"actionlint", "-shellcheck=", "-pyflakes=", "-oneline"}, workflows...), finished: []int{0, 1}}
	all := []*contender{ours, zizmor, actionlint, tenfold}
	// Taking turns spreads any other load on the machine over all of them.
	for range auditRounds {
		for _, c := range all {
			if err := c.round(ctx); err != nil {
				return err
			}
		}
	}

	fmt.Printf("%d workflows; medians of %d rounds, process start included\n", len(workflows), auditRounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\twall ms\tCPU ms\tpeak MiB\twall speed to zizmor's\tCPU speed to zizmor's")
	for _, c := range all {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%d\t%.1fx\t%.1fx\n", c.name, medianMillis(c.wall), medianMillis(c.cpu), c.peakKiB>>10,
			medianMillis(zizmor.wall)/medianMillis(c.wall), medianMillis(zizmor.cpu)/medianMillis(c.cpu))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	speedup, growth := medianMillis(zizmor.wall)/medianMillis(ours.wall), medianMillis(tenfold.cpu)/medianMillis(ours.cpu)
	fmt.Printf("ten times the files cost %.1f times the CPU\n", growth)
	if speedup < auditMinSpeedup || ours.peakKiB>>10 >= auditMaxMiB || growth > auditMaxGrowth {
		return fmt.Errorf("a target is missed: %d times zizmor's speed, under %d MiB, at most %d times the CPU", auditMinSpeedup, auditMaxMiB, auditMaxGrowth)
	}
	return nil
}

func (c *contender) round(ctx context.Context) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.argv[0], c.argv[1:]...)
	cmd.Stderr = &stderr
	start := time.Now()
	err := cmd.Run()
	if cmd.ProcessState == nil || !slices.Contains(c.finished, cmd.ProcessState.ExitCode()) {
		return fmt.Errorf("%s: %w (`make bench` installs the peers): %.300s", c.name, err, stderr.String())
	}
	c.wall = append(c.wall, time.Since(start))
	c.cpu = append(c.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	c.peakKiB = max(c.peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return nil
}

func medianMillis(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

// layCorpus copies the corpus, or without one, writes 20 repositories of 8 workflows.
func layCorpus(dir string) error {
	if *auditCorpus != "" {
		return os.CopyFS(dir, os.DirFS(*auditCorpus))
	}
	for n := range 160 {
		folder := filepath.Join(dir, fmt.Sprintf("repo-%d", n/8), ".github", "workflows")
		text := []byte("name: CI\non: [push, pull_request]\njobs:\n")
		for job := range 1 + n%9 {
			text = fmt.Appendf(text, generatedJob, job)
		}
		if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, fmt.Sprintf("ci-%d.yml", n)), text, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

const generatedJob = `  test-%d:
    runs-on: ${{ matrix.os }}
    if: github.event_name == 'push' || !github.event.pull_request.draft
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: ${{ matrix.python }}
      - id: plan
        env:
          TITLE: ${{ github.event.pull_request.title }}
        run: |
          if [[ "$TITLE" == docs* ]]; then
            echo "suite=docs" >> "$GITHUB_OUTPUT"
          else
            echo "suite=all" >> "$GITHUB_OUTPUT"
          fi
      - run: |
          python -m pip install -r requirements.txt
          python -m pytest tests/${{ steps.plan.outputs.suite }} --junitxml=report.xml
`
