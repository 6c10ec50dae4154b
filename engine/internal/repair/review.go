package repair

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
)

// fromExpectations makes the tests expect what the code now does. Only a person can say whether that is right.
func (r *repairer) fromExpectations(ctx context.Context) error {
	if !r.red.failsInTests() || r.forReview != nil {
		return nil
	}
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return err
	}
	defer sources.Close()
	if testCallOf(r.red) != nil && mentionsSnapshot().MatchString(r.red.output()) {
		err := r.atFailure(ctx, r.red, offline, func(job *pausedJob) error {
			f := fixer{candidate: candidate{review: changesExpectation}, newFiles: []string{"*.snap", "*.golden", "*.ambr", "*.snapshot"}}
			if call := testCallOf(job.attempt); call != nil {
				for _, argv := range [][]string{call.plus(call.runner.UpdateSnapshots.List()...), call.Argv} {
					f.commands = append(f.commands, command{name: "updating the snapshots", call: call.Call, argv: argv, env: snapshotEnv()})
				}
			}
			return r.runFixer(ctx, job, f)
		})
		if err != nil {
			return err
		}
	}
	c := candidate{name: "updating the expected values", source: record.SourceTemplate, review: changesExpectation}
	return r.offerTexts(ctx, newExpectations(sources), c)
}

var (
	mentionsSnapshot = lazy.Regexp(`(?i)snapshot|golden|-update\b|TRYBUILD|UPDATE_EXPECT`)
	mismatch         = ecosystem.DifferingValues.Regexp()
)

// snapshotEnv has the variables of every ecosystem, since a task runner may start any of them.
func snapshotEnv() (env []string) {
	for _, e := range ecosystem.All() {
		env = append(env, e.Language.SnapshotEnv.List()...)
	}
	return env
}

func mayHoldTests(name string) bool {
	if language := ecosystem.OfSource(name); language != nil && language.Language.InlineTests != "" {
		return true
	}
	return ecosystem.IsTest(name)
}

// newExpectations finds each expected value at the line that failed, or once in that file, and puts the actual one there.
func newExpectations(sources *sourceFiles) map[string]string {
	texts := map[string]string{}
	for _, match := range mismatch().FindAllStringSubmatch(sources.red.output(), maxComplaints) {
		values := slices.DeleteFunc(match[1:], func(value string) bool { return value == "" })
		if len(values) != 2 {
			continue
		}
		a, b := strings.Trim(values[0], `'"`), strings.Trim(values[1], `'"`)
	search:
		for _, atLine := range []bool{true, false} {
			for _, place := range sources.places {
				lines := strings.SplitAfter(cmp.Or(texts[place.File], sources.read(place.File)), "\n")
				if !mayHoldTests(place.File) || place.Line < 1 || place.Line > len(lines) {
					continue
				}
				part := lines[place.Line-1 : place.Line]
				if !atLine {
					part = lines
				}
				if replaceValue(part, b, a, atLine) || replaceValue(part, a, b, atLine) {
					texts[place.File] = strings.Join(lines, "")
					break search
				}
			}
		}
	}
	return texts
}

// replaceValue changes the last place in some lines where a value stands by itself. Unless told that any will do, it must be the only one.
func replaceValue(lines []string, old, with string, anyOfSeveral bool) bool {
	var found [][2]int
	isWord := func(text string) bool {
		return strings.ContainsAny(text, "0123456789._") || strings.ToLower(text) != strings.ToUpper(text)
	}
	for i, line := range lines {
		for at := range len(line) {
			if rest, starts := strings.CutPrefix(line[at:], old); starts && old != "" && !isWord(line[max(0, at-1):at]) && !isWord(rest[:min(1, len(rest))]) {
				found = append(found, [2]int{i, at})
			}
		}
	}
	ambiguous := len(found) > 1 && !anyOfSeveral
	if len(found) == 0 || ambiguous {
		return false
	}
	i, at := found[len(found)-1][0], found[len(found)-1][1]
	lines[i] = lines[i][:at] + with + lines[i][at+len(old):]
	return true
}

const maxReverts = 8

// fromRevert is the last resort: it takes back the author's change, and then as little of it as will do.
func (r *repairer) fromRevert(ctx context.Context) error {
	if r.LastGreen == nil || r.forReview != nil || reviewOf(r.chain) != "" {
		return nil
	}
	if base, err := r.base(); base == baseFails || err != nil {
		return err
	}
	hunks, err := hunksBetween(ctx, r.red.tree, r.LastGreen)
	if err != nil {
		return err
	}
	hunks = slices.DeleteFunc(hunks, func(h hunk) bool {
		before, after, unreadable := texts(ctx, r.red.tree, r.LastGreen, h.Change)
		return unreadable != nil || ecosystem.HoldsExpectations(h.Name) || frozen(reverts, h.Name, before, after)
	})
	found, err := r.suspects(ctx)
	if err != nil {
		return err
	}
	// New tests may need some of the new code, so single hunks are tried first, the most suspect in front.
	var options [][]hunk
	for _, suspect := range found.suspects {
		i := slices.IndexFunc(hunks, func(h hunk) bool {
			return h.Name == suspect.File && !h.whole && h.at <= suspect.Line && suspect.Line <= h.at+len(h.removed)+1
		})
		if i >= 0 && len(options) < maxReverts && !slices.ContainsFunc(options, func(option []hunk) bool { return &option[0] == &hunks[i] }) {
			options = append(options, hunks[i:i+1])
		}
	}
	for _, option := range append(options, hunks) {
		tree, err := withHunks(ctx, r.red.tree, option)
		if err != nil || tree.Commit == r.red.tree.Commit {
			return err
		}
		if len(option) < len(hunks) {
			if run, err := r.trial(ctx, r.red, runner.Options{Tree: tree, Offline: true}); err != nil {
				return err
			} else if !run.Green() {
				continue
			}
		}
		if err := r.offer(ctx, candidate{tree: tree, name: "a revert", source: record.SourceTemplate, kind: reverts, review: undoesChange}); err != nil {
			return err
		}
	}
	return nil
}

// checkAlone runs the tests that failed by themselves on a patched tree. A patch that counts
// its calls can satisfy two tests that contradict each other, but only in their order.
func (r *repairer) checkAlone(ctx context.Context, patched *attempt) (review string, err error) {
	changes, err := r.red.tree.Changes(ctx, patched.tree)
	if err != nil || testCallOf(r.red) == nil || r.red.build() != nil || slices.ContainsFunc(changes, isManifestChange) {
		return "", err
	}
	err = r.atFailure(ctx, r.red, offline, func(job *pausedJob) error {
		call := testCallOf(job.attempt)
		if call == nil || call.only(job.failure.Tests) == nil {
			return nil
		}
		if err := job.switchTo(ctx, patched.tree, changes); err != nil {
			return err
		}
		wait, began := patience(job.Steps[job.FailedStep()].Duration)+time.Minute, time.Now()
		exit, err := call.Again(ctx, job.m, watch.Command{Argv: call.only(job.failure.Tests), Timeout: wait})
		failsOrHangs := len(testlog.Of(exit.Output).Tests) > 0 || time.Since(began) >= wait
		if exit.Code != 0 && failsOrHangs {
			review = "the tests that failed still do so when they run alone"
		}
		return err
	})
	return review, err
}
