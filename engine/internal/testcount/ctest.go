package testcount

import (
	"cmp"
	"context"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
)

// ctest knows its tests only by the names that the build gives them, so none matches a declared test.
var ctest = &testRunner{
	starts: func(call *watch.Call) bool {
		return checkName(call) == "ctest" && len(only(argsOf(call), ctestOtherWork, "")) == 0
	},
	read:  readCTest,
	match: func(*matching, testCase) []*Test { return nil },
	// One of its tests may be a whole run of another runner.
	delegates: func(runner, below *watch.Call) bool { return below.Parent == runner },
}

// ctestOtherWork are the flags with which it lists tests, or runs a script or a build.
const ctestOtherWork ecosystem.Words = "-N --show-only --print-labels -S --script --build-and-test"

func readCTest(ctx context.Context, r *reading) (run, error) {
	args := withFlags(without(argsOf(r.Call), "", "--output-junit"), "--output-junit", reportFile)
	folder := cmp.Or(pathGiven(argsOf(r.Call), "--test-dir", r.Call.Dir), r.Call.Dir)
	left := pathGiven(argsOf(r.Call), "--output-junit", folder)
	return r.again(ctx, rerun{args: args, left: left, parse: func(report string) run {
		ran := parseJUnit(report)
		for i := range ran.cases {
			ran.cases[i].files = nil
		}
		// It writes no report when it finds no tests, but then it has started nothing either.
		if report == "" && len(r.below) > 0 {
			ran.miss(noReport)
		}
		return ran
	}})
}
