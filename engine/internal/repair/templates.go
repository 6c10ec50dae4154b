package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/internal/repair/probe"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/engine/internal/template"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	maxEdits = 4000
	// maxOffers bounds the edits that pass the tests and then fail the whole job.
	maxOffers      = 8
	templateCaveat = "A template made this patch by trying small edits until the tests passed. It may be wrong for inputs that they do not try."
)

// fromTemplates tries small edits at the suspect lines, the likeliest first.
func (r *repairer) fromTemplates(ctx context.Context) error {
	found, err := r.suspects(ctx)
	if err != nil || isDeterministic(r.red.category()) || slices.ContainsFunc(r.chain, func(c candidate) bool { return c.kind == editsCode }) {
		return err
	}
	sources, err := openSources(ctx, r.red)
	if err != nil {
		return err
	}
	defer sources.Close()
	edits, err := r.editsFor(ctx, sources, found.suspects)
	if err != nil || len(edits) == 0 {
		return err
	}
	r.Workspace.Progress(fmt.Sprintf("trying up to %d small edits at the suspect lines", len(edits)))
	s := &screening{repairer: r, sources: sources, tests: found.tests, until: r.allowance(templateShare)}
	if testCallOf(r.red) == nil || r.red.build() != nil {
		return s.each(ctx, edits, s.passesStep)
	}
	return r.atFailure(ctx, r.red, offline, func(job *pausedJob) error { return s.inPausedJob(ctx, job, edits) })
}

func (r *repairer) editsFor(ctx context.Context, sources *sourceFiles, suspects []record.Suspect) (edits []template.Edit, err error) {
	scores := map[string]map[int]float64{}
	for _, suspect := range suspects {
		if scores[suspect.File] == nil {
			scores[suspect.File] = map[int]float64{}
		}
		scores[suspect.File][suspect.Line] = suspect.Score
	}
	for _, file := range slices.Sorted(maps.Keys(scores)) {
		edits = append(edits, template.At(file, sources.read(file), scores[file])...)
	}
	authors, err := r.authorsHunks(ctx)
	// An edit that undoes the author's change goes first, so that it is recognised and held for review.
	// Otherwise an edit with the same effect and another spelling could be accepted as a fix.
	for i, edit := range edits {
		if slices.ContainsFunc(authors, func(h hunk) bool { return h.Name == edit.File && len(h.removed) > 0 }) {
			before, after := edit.Lines(sources.read(edit.File))
			if restores(hunk{Change: worktree.Change{Name: edit.File}, at: edit.Line - 1, removed: before, added: after}, authors) {
				edits[i].Weight++
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b template.Edit) int { return cmp.Compare(b.Weight, a.Weight) })
	return edits[:min(len(edits), maxEdits)], err
}

// A screening finds the edits that pass the tests, and offers them.
type screening struct {
	*repairer
	sources *sourceFiles
	tests   []probe.Test
	until   time.Time
	offers  int
}

func (s *screening) over() bool { return s.offers >= maxOffers || time.Now().After(s.until) }

func (s *screening) treeOf(ctx context.Context, edit template.Edit) (*worktree.Tree, error) {
	return s.red.tree.With(ctx, map[string]string{edit.File: edit.Apply(s.sources.read(edit.File))})
}

func (s *screening) each(ctx context.Context, edits []template.Edit, passes func(context.Context, template.Edit) (bool, error)) error {
	for _, edit := range edits {
		if s.over() {
			s.lastRejection = "no patch was found in the time that templates are given"
			break
		}
		if passed, err := passes(ctx, edit); err != nil {
			return err
		} else if !passed {
			s.result.Candidates++
			continue
		}
		s.offers++
		tree, err := s.treeOf(ctx, edit)
		if err == nil {
			err = s.offer(ctx, candidate{tree: tree, name: edit.Name, source: record.SourceTemplate, changesLogic: edit.Name != template.BoundaryChange, isGuess: true, caveat: templateCaveat})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// passesStep needs to know nothing of the step, and takes a new sandbox for each edit.
func (s *screening) passesStep(ctx context.Context, edit template.Edit) (bool, error) {
	tree, err := s.treeOf(ctx, edit)
	if err != nil {
		return false, err
	}
	step := s.red.FailedStep()
	wait := map[int]time.Duration{step: s.wait(s.red.Steps[step].Duration)}
	run, err := s.trial(ctx, s.red, runner.Options{Tree: tree, Offline: true, Steps: step + 1, Patience: wait})
	return err == nil && run.Green(), err
}

// wait bounds a run of tests that may now loop forever. Where they did so before, their time says nothing.
func (s *screening) wait(took time.Duration) time.Duration {
	if s.red.category() == record.CategoryTimeout {
		return min(took, 10*time.Second)
	}
	return patience(took)
}

// inPausedJob calls only the test runner, in one sandbox that keeps what it has compiled.
func (s *screening) inPausedJob(ctx context.Context, job *pausedJob, edits []template.Edit) error {
	call := testCallOf(job.attempt)
	if call == nil {
		return nil
	}
	commands := [][]string{call.Argv}
	if narrow := call.only(job.failure.Tests); narrow != nil && call.runner.QuickFlags != "" {
		commands = [][]string{append(narrow, call.runner.QuickFlags.List()...), call.Argv}
	}
	wait := s.wait(job.Steps[job.FailedStep()].Duration)
	passes := func(ctx context.Context, edit template.Edit) (bool, error) {
		text := s.sources.read(edit.File)
		err := job.write(ctx, edit.File, edit.Apply(text), s.sources.mode(edit.File))
		var exit watch.Exit
		for i, argv := range commands {
			if began := time.Now(); err == nil && exit.Code == 0 {
				exit, err = call.Again(ctx, job.m, watch.Command{Argv: argv, Timeout: wait * time.Duration(1+9*i)})
				// The step's own time includes its downloads and its first build.
				if i == 0 && exit.Code != 0 && slices.Equal(testlog.Of(exit.Output).Tests, job.failure.Tests) && len(job.failure.Tests) > 0 {
					wait = min(wait, patience(time.Since(began)))
				}
			}
		}
		return exit.Code == 0, cmp.Or(err, job.write(ctx, edit.File, text, s.sources.mode(edit.File)))
	}
	edits, err := s.inProcess(ctx, job, call, edits, passes)
	if err != nil {
		return err
	}
	return s.each(ctx, edits, passes)
}

// inProcess screens the edits of Python functions with no new start of the runner, and returns those that it could not.
func (s *screening) inProcess(ctx context.Context, job *pausedJob, call *testCall, edits []template.Edit, passes func(context.Context, template.Edit) (bool, error)) (rest []template.Edit, err error) {
	if !slices.ContainsFunc(s.tests, func(test probe.Test) bool { return test.Outcome != probe.Passed }) {
		return edits, nil
	}
	var quick []template.Edit
	for _, edit := range edits {
		if edit.InBody && ecosystem.OfSource(edit.File) == ecosystem.Python {
			quick = append(quick, edit)
		} else {
			rest = append(rest, edit)
		}
	}
	var files []string
	for _, edit := range quick {
		files = append(files, edit.File)
	}
	if err := job.showAsCommitted(ctx, s.sources, files); err != nil {
		return nil, err
	}
	// Those that undo the author's change keep their place at the front.
	undoing := slices.DeleteFunc(slices.Clone(rest), func(edit template.Edit) bool { return edit.Weight <= 1 })
	if err := s.each(ctx, undoing, passes); err != nil {
		return nil, err
	}
	cost := map[string]int{probe.Failed: 0, probe.Hung: 1, probe.Passed: 2}
	tests := slices.SortedStableFunc(slices.Values(s.tests), func(a, b probe.Test) int {
		return cmp.Or(cost[a.Outcome]-cost[b.Outcome], cmp.Compare(a.Seconds, b.Seconds))
	})
	for target := job.target(s.repairer, call); len(quick) > 0 && !s.over(); {
		target.Until = s.until
		verdicts, err := probe.Screen(ctx, target, tests, quick)
		if err != nil || len(verdicts) == 0 {
			return append(quick, rest[len(undoing):]...), ctx.Err()
		}
		var survivors []template.Edit
		for i, survived := range verdicts {
			if survived {
				survivors = append(survivors, quick[i])
			}
		}
		s.result.Candidates += len(verdicts) - len(survivors)
		if err := s.each(ctx, survivors, passes); err != nil {
			return nil, err
		}
		quick = quick[len(verdicts):]
	}
	return rest[len(undoing):], nil
}
