package verify

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// checker is the verifier that all presets are made of.
type checker struct {
	sandbox Sandbox
	name    string
	check   Check
	// refine, when set, reads more from the output of a check that was judged.
	refine func(*Verdict)
}

// Command accepts a candidate when a shell command exits with 0.
func Command(sandbox Sandbox, command string) Verifier {
	return checker{sandbox: sandbox, name: "the command `" + command + "`", check: Check{Command: command}}
}

// Job accepts a candidate when a job of the repository's CI is green.
func Job(sandbox Sandbox, job string) Verifier {
	return checker{sandbox: sandbox, name: "the CI job " + job, check: Check{Job: job}}
}

// Scored takes a candidate as valid when a command exits with 0. The number that ends its output is the score.
func Scored(sandbox Sandbox, command string) Verifier {
	return checker{sandbox: sandbox, name: "the score that `" + command + "` prints", check: Check{Command: command}, refine: readScore}
}

func (c checker) String() string { return c.name }

func (c checker) Verify(ctx context.Context, candidate Candidate) (Verdict, error) {
	result, err := c.sandbox.Run(ctx, c.check, candidate)
	if err != nil {
		return Verdict{}, err
	} else if result.Doubt {
		return Verdict{Summary: result.Reason, Output: result.Output}, nil
	}
	tests := testlog.Summarise(result.Output)
	ran, passed := tests.Tally()
	verdict := Verdict{Rank: record.RankFail, Summary: result.Reason, Output: result.Output, Tests: ran, Progress: float64(passed)}
	switch {
	case result.Passed && tests.None:
		verdict.Summary = "it passed, but no test ran"
	case result.Passed && tests.Failure != "":
		verdict.Summary = "it passed, but its output says: " + tests.Failure
	case result.Passed:
		verdict.Rank, verdict.Summary = record.RankOK, "it passed"
	case passed > 0 && tests.Failure != "":
		verdict.Rank, verdict.Summary = record.RankPartial, tests.Failure
	}
	if c.refine != nil {
		c.refine(&verdict)
	}
	return verdict, nil
}

func readScore(verdict *Verdict) {
	if verdict.Rank != record.RankOK {
		return
	}
	output := strings.TrimSpace(verdict.Output)
	last := output[strings.LastIndexAny(output, " \t\n:=")+1:]
	score, err := strconv.ParseFloat(last, 64)
	if err != nil || math.IsNaN(score) || math.IsInf(score, 0) {
		verdict.Rank, verdict.Summary = record.RankFail, fmt.Sprintf("its output must end with a number, and ends with %.40q", last)
		return
	}
	verdict.Rank, verdict.Score, verdict.Summary = record.RankScored, &score, fmt.Sprintf("it scored %g", score)
}
