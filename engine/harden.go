package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/engine/internal/harden"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	defaultHardenBudget = 20 * time.Minute
	// maxEdits bounds the edits that go into one fix.
	maxEdits = 30
)

// Harden writes fixes for the findings that the request's Attack proved, and keeps
// those that it can verify, in the run's Hardening. It changes no file of the source.
func (e *Engine) Harden(ctx context.Context, req Request) (_ *record.Run, err error) {
	if req.Attack == nil {
		if req.Attack, err = e.Attack(ctx, req); err != nil {
			return nil, err
		}
	}
	return e.withProject(ctx, record.KindHarden, req, func(run *record.Run, project runner.Project) error {
		run.Hardening = &record.Hardening{Attack: req.Attack.ID, Fixes: []record.VerifiedFix{}, LeftOut: []record.LeftOut{}}
		h := &hardener{
			Hardening: run.Hardening, engine: e, req: req.planned(), project: project,
			deadline: time.Now().Add(cmp.Or(req.Budget, defaultHardenBudget)),
		}
		return h.run(ctx, h.place())
	})
}

// planned returns the request with the choices that its Attack was made with.
func (req Request) planned() Request {
	if plan := req.Attack.Plan; plan != nil {
		req.Seed, req.Workflow, req.Job = plan.Seed, plan.Workflow, plan.Job
		req.Trigger.Branch = cmp.Or(req.Trigger.Branch, plan.Branch)
		req.Settings.RequiredChecks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(req.Settings.RequiredChecks, plan.RequiredChecks))))
	}
	req.Agents, req.Kinds, req.History = nil, nil, nil
	return req
}

type hardener struct {
	*record.Hardening
	engine   *Engine
	req      Request
	project  runner.Project
	deadline time.Time
}

// A trial is one fault's fix, and what became of it.
type trial struct {
	*harden.Fault
	change string
	after  []record.Experiment
	// refusal says why the fix is not verified. Where the fault still broke the pipeline, it is final.
	refusal string
	final   bool
}

func (h *hardener) place() (faults []*harden.Fault) {
	repo := pipeline.Load(h.project.Files)
	for _, f := range h.req.Attack.Findings {
		if f.Evidence != record.Proved {
			continue
		}
		if fault, err := harden.Place(repo, h.req.Attack, f); err != nil {
			h.LeftOut = append(h.LeftOut, record.LeftOut{Finding: f, Reason: err.Error()})
		} else {
			faults = append(faults, fault)
		}
	}
	return faults
}

// run drops the fixes that fail until those that are left pass together, so
// that all the evidence is from the very patch that is offered.
func (h *hardener) run(ctx context.Context, faults []*harden.Fault) error {
	for first := true; len(faults) > 0; first = false {
		tree, trials, err := h.try(ctx, faults)
		if err != nil {
			return err
		}
		// A fix that could not even be written has left no trace in the tree.
		if !slices.ContainsFunc(trials, func(t *trial) bool { return t.refusal != "" && t.change != "" }) {
			return h.offer(ctx, tree, trials)
		}
		faults = nil
		for _, t := range trials {
			// Another fix may be what turned this one's job red.
			if t.refusal != "" && !t.final && first && len(trials) > 1 {
				_, alone, err := h.try(ctx, []*harden.Fault{t.Fault})
				if err != nil {
					return err
				}
				t = alone[0]
			}
			if t.refusal == "" {
				faults = append(faults, t.Fault)
			} else {
				h.LeftOut = append(h.LeftOut, record.LeftOut{Finding: t.Finding, Reason: t.refusal})
			}
		}
	}
	return nil
}

func (h *hardener) offer(ctx context.Context, tree *worktree.Tree, trials []*trial) (err error) {
	for _, t := range trials {
		if t.refusal == "" {
			h.Fixes = append(h.Fixes, record.VerifiedFix{Finding: t.Finding, Change: t.change, Before: t.Proofs, After: t.after})
		} else {
			h.LeftOut = append(h.LeftOut, record.LeftOut{Finding: t.Finding, Reason: t.refusal})
		}
	}
	h.Patch, err = h.project.Tree.Diff(ctx, tree)
	return err
}

// try writes the fixes for some faults into one tree, and verifies them there.
func (h *hardener) try(ctx context.Context, faults []*harden.Fault) (*worktree.Tree, []*trial, error) {
	tree := h.project.Tree
	var trials, written []*trial
	for _, fault := range faults {
		t := &trial{Fault: fault}
		trials = append(trials, t)
		mended, change, err := h.write(ctx, tree, fault)
		switch {
		case ctx.Err() != nil:
			return nil, nil, context.Cause(ctx)
		case err != nil:
			t.refusal, t.final = err.Error(), true
		default:
			tree, t.change, written = mended, change, append(written, t)
		}
	}
	if len(written) == 0 {
		return tree, trials, nil
	}
	h.project.Progress(fmt.Sprintf("verifying %d of the fixes", len(written)))
	return tree, trials, h.verify(ctx, tree, written)
}

// write makes one fault's edits, one at a time, reading the files afresh for each.
func (h *hardener) write(ctx context.Context, tree *worktree.Tree, fault *harden.Fault) (*worktree.Tree, string, error) {
	var summaries []string
	for range maxEdits {
		change, data, err := h.nextEdit(ctx, tree, fault)
		switch {
		case err != nil:
			return nil, "", err
		case change.Fix == nil && summaries == nil:
			return nil, "", harden.ErrNoFix
		case change.Fix == nil:
			text := strings.Join(slices.Compact(summaries), ", and ")
			return tree, strings.ToUpper(text[:1]) + text[1:] + ".", nil
		}
		if tree, err = tree.Replace(ctx, fault.Finding.File, data); err != nil {
			return nil, "", err
		}
		summaries = append(summaries, change.Summary)
	}
	return nil, "", fmt.Errorf("it takes more than %d edits", maxEdits)
}

// nextEdit also returns the finding's file with the edit made.
func (h *hardener) nextEdit(ctx context.Context, tree *worktree.Tree, fault *harden.Fault) (harden.Change, []byte, error) {
	files, err := tree.Git().Tree(ctx, tree.Commit)
	if err != nil {
		return harden.Change{}, nil, err
	}
	defer files.Close()
	audit, err := rules.Run(ctx, rules.Input{FS: files, Settings: h.req.Settings})
	if err != nil {
		return harden.Change{}, nil, err
	}
	change, err := fault.Next(pipeline.Load(files), audit.Findings)
	if err != nil || change.Fix == nil {
		return change, nil, err
	}
	data, err := fs.ReadFile(files, fault.Finding.File)
	if err != nil {
		return change, nil, err
	}
	// Git writes a file with a zero byte, as UTF-16 has, in an ASCII form.
	if !utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		return change, nil, errors.New("the file is not Unicode, so a patch for it cannot be kept as text")
	}
	data, _, err = ApplyFixes(data, []record.Fix{*change.Fix})
	return change, data, err
}
