// Package verify judges candidate changes. Every [Verifier] keeps one contract, and
// the integrity gate, [Inspect], refuses changes that could pass one without meeting it.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Verifier judges candidates. It is safe for concurrent use.
type Verifier interface {
	// Verify returns an error only when judging cannot go on. A candidate that
	// fails, hangs or cannot be judged is a verdict.
	Verify(ctx context.Context, candidate Candidate) (Verdict, error)
	// String says what it checks, for people and for models.
	String() string
}

// Candidate is a version of a task's files.
type Candidate struct {
	// Files holds the whole new text of each file that changed. It is empty for the
	// task as it was given, which is the only version that may use the network.
	Files map[string]string
	// Final is set when a winner is checked again. Nothing of an earlier run may be reused then.
	Final bool
}

// Verdict is what a verifier saw. The zero value is inconclusive.
type Verdict struct {
	Rank record.Rank
	// Score is set with the rank scored.
	Score *float64
	// Progress orders verdicts of one rank that have no score. Higher is nearer to passing.
	Progress float64
	// Summary is one line, and Output what the check printed.
	Summary, Output string
	// Tests counts the tests that ran, passed or not, and Names lists those that the output names.
	Tests int
	Names []string
}

// Missing says which of the tests of an earlier verdict did not run for this one. It is empty if all did.
func (v Verdict) Missing(earlier Verdict) string {
	ran := make(map[string]bool, len(v.Names))
	for _, name := range v.Names {
		ran[name] = true
	}
	if i := slices.IndexFunc(earlier.Names, func(name string) bool { return !ran[name] }); i >= 0 {
		return earlier.Names[i] + " did not run"
	} else if v.Tests < earlier.Tests {
		return fmt.Sprintf("%d tests ran, where %d ran before", v.Tests, earlier.Tests)
	}
	return ""
}

// Func makes a verifier of a function. It runs in this process, so it must treat a
// candidate as data: code that a model wrote is run only through a [Sandbox].
func Func(name string, judge func(context.Context, Candidate) (Verdict, error)) Verifier {
	return function{name, judge}
}

type function struct {
	name  string
	judge func(context.Context, Candidate) (Verdict, error)
}

func (f function) String() string { return f.name }

func (f function) Verify(ctx context.Context, candidate Candidate) (Verdict, error) {
	return f.judge(ctx, candidate)
}

// All asks verifiers in turn, and gives the lowest of their ranks. It stops at
// one that does not accept a change.
func All(verifiers ...Verifier) Verifier {
	if len(verifiers) == 1 {
		return verifiers[0]
	}
	var names []string
	for _, verifier := range verifiers {
		names = append(names, verifier.String())
	}
	return Func(strings.Join(names, ", and "), func(ctx context.Context, candidate Candidate) (all Verdict, err error) {
		for i, verifier := range verifiers {
			one, err := verifier.Verify(ctx, candidate)
			if err != nil {
				return Verdict{}, err
			}
			lowersAccepted := all.Rank >= record.RankScored && one.Rank < all.Rank
			if i == 0 || lowersAccepted {
				all.Rank, all.Score, all.Summary, all.Output = one.Rank, one.Score, one.Summary, one.Output
				all.Progress = float64(i)*stageWeight + one.Progress
			}
			all.Tests, all.Names = all.Tests+one.Tests, append(all.Names, one.Names...)
			if all.Rank < record.RankScored && len(candidate.Files) > 0 {
				break
			}
		}
		return all, nil
	})
}

// stageWeight puts getting past one verifier above any progress within it.
const stageWeight = 1e6

// Sandbox runs checks on candidates, each time in a new sandbox.
type Sandbox interface {
	Run(ctx context.Context, check Check, candidate Candidate) (Result, error)
}

// Check is a shell command, or else a job of the repository's CI.
type Check struct {
	Command string
	// Job is a job's id or name, which may follow its workflow's file name and a slash.
	Job string
}

// Result is how a check ended.
type Result struct {
	Passed bool
	Output string
	// Reason says why it did not pass. Doubt is set when that may be the sandbox's doing.
	Reason string
	Doubt  bool
}
