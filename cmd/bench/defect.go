package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	defectTarget = 0.5
	changedLines = 12
	olderTests   = 20
)

// benchDefect sets the cost of a defect beside that of a mutant of gremlins, on the same lines of a Go package.
// What choosing tests saves depends on how long the others take, so there is a package with quick tests and one with slow.
func benchDefect(ctx context.Context) (missed error) {
	scratch, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	for _, suite := range []time.Duration{0, 2 * time.Second} {
		p := project{dir: filepath.Join(scratch, suite.String()), state: scratch}
		if err := p.commitGoChange(ctx, suite); err != nil {
			return err
		}
		ours, err := p.defectSeconds(ctx)
		if err != nil {
			return err
		}
		theirs, err := p.mutantSeconds(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("older tests of %s: a defect takes %.2f s and a mutant %.2f s, a ratio of %.2f (target %.1f)\n", suite, ours, theirs, ours/theirs, defectTarget)
		if ours > defectTarget*theirs {
			missed = errors.New("a defect missed its target")
		}
	}
	return missed
}

// commitGoChange commits a package whose tests take some time, and then a change with a test for each new line.
func (p project) commitGoChange(ctx context.Context, suite time.Duration) error {
	var older, code, tests strings.Builder
	for i := range olderTests {
		fmt.Fprintf(&older, "\nfunc TestOlder%d(t *testing.T) { time.Sleep(%d) }\n", i, suite/olderTests)
	}
	for i := 1; i <= changedLines; i++ {
		fmt.Fprintf(&code, "\nfunc Fee%d(net int) int {\n\treturn net + %[1]d\n}\n", i)
		fmt.Fprintf(&tests, "\nfunc TestFee%d(t *testing.T) {\n\tif Fee%[1]d(100) != %d {\n\t\tt.Fatal(\"wrong fee\")\n\t}\n}\n", i, 100+i)
	}
	const header = "package shop\n\nimport \"testing\"\n"
	err := p.commit(ctx, map[string]string{
		".github/workflows/ci.yml": "on: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps: [{uses: actions/checkout@v4}, {run: go test ./...}]\n",
		"go.mod":                   "module shop\n\ngo 1.22\n", "cart_test.go": header + "import \"time\"\n" + older.String(),
	})
	return errors.Join(err, p.commit(ctx, map[string]string{"fee.go": "package shop\n" + code.String(), "fee_test.go": header + tests.String()}))
}

// defectSeconds leaves out the control run, as mutantSeconds does the run that measures coverage.
func (p project) defectSeconds(ctx context.Context) (seconds float64, err error) {
	var run record.Run
	if _, err := p.pipeproof(ctx, &run, "prove", "HEAD~"); err != nil {
		return 0, err
	}
	for _, e := range run.Experiments {
		if e.Kind != record.ChangedLine || e.Verdict != record.Held {
			return 0, fmt.Errorf("%s: %s", e.Fault, e.Reason)
		}
		seconds += e.Seconds
	}
	if len(run.Experiments) != changedLines {
		return 0, fmt.Errorf("the proof has %d defects for %d lines", len(run.Experiments), changedLines)
	}
	return seconds / changedLines, nil
}

// mutantSeconds uses one worker, as a proof does.
func (p project) mutantSeconds(ctx context.Context) (float64, error) {
	file := filepath.Join(p.state, "mutants.json")
	cmd := exec.CommandContext(ctx, "gremlins", "unleash", "--workers=1", "--timeout-coefficient=100", "--output", file)
	cmd.Dir = p.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("gremlins: %w\n%s", err, out)
	}
	var report struct {
		Seconds float64 `json:"elapsed_time"`
		Killed  int     `json:"mutants_killed"`
	}
	data, err := os.ReadFile(file)
	if err = errors.Join(err, json.Unmarshal(data, &report)); err == nil && report.Killed != changedLines {
		err = fmt.Errorf("gremlins killed %d mutants on %d lines", report.Killed, changedLines)
	}
	return report.Seconds / changedLines, err
}
