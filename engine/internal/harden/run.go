package harden

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxEdits bounds the edits that go into one fix.
const maxEdits = 30

// Task is an attack whose proved findings are to be fixed, with the means to verify a fix.
type Task struct {
	Attack *record.Run
	// Files are those of Tree.
	Tree     *worktree.Tree
	Files    fs.FS
	Budget   time.Duration
	Progress func(message string)

	// Audit returns the static findings of some files.
	Audit func(ctx context.Context, files fs.FS) ([]record.Finding, error)
	// Repeat makes some of the attack's experiments again, on a commit of Tree's repository.
	Repeat func(ctx context.Context, commit string, only []record.Experiment, budget time.Duration) (*record.Run, error)
	// InjectAgain does that for the script injection that proved a fault.
	InjectAgain func(ctx context.Context, commit string, fault *Fault) (record.Experiment, error)
}

// Run writes the fixes, and keeps those that it can verify.
func Run(ctx context.Context, task Task) (*record.Hardening, error) {
	result := &record.Hardening{Attack: task.Attack.ID, Fixes: []record.VerifiedFix{}, LeftOut: []record.LeftOut{}}
	h := &hardener{Task: task, result: result, deadline: time.Now().Add(task.Budget)}
	err := h.gravestFirst(ctx, h.place())
	slices.SortStableFunc(result.LeftOut, func(a, b record.LeftOut) int { return b.Finding.Severity.Rank() - a.Finding.Severity.Rank() })
	return result, err
}

// gravestFirst verifies the fixes for high findings by themselves, so that
// the others can neither use up their time nor take them down.
func (h *hardener) gravestFirst(ctx context.Context, faults []*Fault) error {
	slices.SortStableFunc(faults, func(a, b *Fault) int { return b.Finding.Severity.Rank() - a.Finding.Severity.Rank() })
	split := slices.IndexFunc(faults, func(f *Fault) bool { return !f.Finding.Severity.Blocks() })
	if split <= 0 {
		return h.run(ctx, faults)
	}
	high, rest := faults[:split], faults[split:]
	if err := h.run(ctx, high); err != nil {
		return err
	}
	first := *h.result
	mended := slices.DeleteFunc(slices.Clone(high), func(f *Fault) bool { return !h.hasFixed(f) })
	h.result.Patch, h.result.Fixes = "", []record.VerifiedFix{}
	if err := h.run(ctx, slices.Concat(mended, rest)); err != nil {
		return err
	}
	if !slices.ContainsFunc(mended, func(f *Fault) bool { return !h.hasFixed(f) }) {
		return nil
	}
	for _, fault := range rest {
		left := record.LeftOut{Finding: fault.Finding, Reason: "it could not be verified together with the fixes for graver findings"}
		if at := slices.IndexFunc(h.result.LeftOut, func(l record.LeftOut) bool { return fault.is(l.Finding) }); at >= 0 {
			left = h.result.LeftOut[at]
		}
		first.LeftOut = append(slices.Clip(first.LeftOut), left)
	}
	*h.result = first
	return nil
}

func (h *hardener) hasFixed(fault *Fault) bool {
	return slices.ContainsFunc(h.result.Fixes, func(fix record.VerifiedFix) bool { return fault.is(fix.Finding) })
}

func (f *Fault) is(finding record.Finding) bool { return f.Finding.Fingerprint == finding.Fingerprint }

type hardener struct {
	Task
	result   *record.Hardening
	deadline time.Time
}

// A trial is one fault's fix, and what became of it.
type trial struct {
	*Fault
	change string
	after  []record.Experiment
	// refusal says why the fix is not verified. Where the fault still broke the pipeline, it is final.
	refusal string
	final   bool
}

func (h *hardener) place() (faults []*Fault) {
	repo := pipeline.Load(h.Files)
	for _, f := range h.Attack.Findings {
		if f.Evidence != record.Proved {
			continue
		}
		if fault, err := Place(repo, h.Attack, f); err != nil {
			h.result.LeftOut = append(h.result.LeftOut, record.LeftOut{Finding: f, Reason: err.Error()})
		} else {
			faults = append(faults, fault)
		}
	}
	return faults
}

// run drops the fixes that fail until those that are left pass together, so
// that all the evidence is from the very patch that is offered.
func (h *hardener) run(ctx context.Context, faults []*Fault) error {
	for first := true; len(faults) > 0; first = false {
		tree, trials, err := h.try(ctx, faults)
		if err != nil {
			return err
		}
		// A fix that could not even be written has left no trace in the tree.
		writtenButRefused := func(t *trial) bool { return t.refusal != "" && t.change != "" }
		if !slices.ContainsFunc(trials, writtenButRefused) {
			return h.offer(ctx, tree, trials)
		}
		faults = nil
		for _, t := range trials {
			// Another fix may be what turned this one's job red.
			mayPassAlone := t.refusal != "" && !t.final && len(trials) > 1
			if first && mayPassAlone {
				_, alone, err := h.try(ctx, []*Fault{t.Fault})
				if err != nil {
					return err
				}
				t = alone[0]
			}
			if t.refusal == "" {
				faults = append(faults, t.Fault)
			} else {
				h.result.LeftOut = append(h.result.LeftOut, record.LeftOut{Finding: t.Finding, Reason: t.refusal})
			}
		}
	}
	return nil
}

func (h *hardener) offer(ctx context.Context, tree *worktree.Tree, trials []*trial) (err error) {
	for _, t := range trials {
		if t.refusal == "" {
			h.result.Fixes = append(h.result.Fixes, record.VerifiedFix{Finding: t.Finding, Change: t.change, Before: t.Proofs, After: t.after})
		} else {
			h.result.LeftOut = append(h.result.LeftOut, record.LeftOut{Finding: t.Finding, Reason: t.refusal})
		}
	}
	h.result.Patch, err = h.Tree.Diff(ctx, tree)
	return err
}

// try writes the fixes for some faults into one tree, and verifies them there.
func (h *hardener) try(ctx context.Context, faults []*Fault) (*worktree.Tree, []*trial, error) {
	tree := h.Tree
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
			tree, t.change = mended, change
			written = append(written, t)
		}
	}
	if len(written) == 0 {
		return tree, trials, nil
	}
	h.Progress(fmt.Sprintf("verifying %d of the fixes", len(written)))
	return tree, trials, h.verify(ctx, tree, written)
}

// write makes one fault's edits, one at a time, reading the files afresh for each.
func (h *hardener) write(ctx context.Context, tree *worktree.Tree, fault *Fault) (*worktree.Tree, string, error) {
	var summaries []string
	for range maxEdits {
		change, data, err := h.nextEdit(ctx, tree, fault)
		switch {
		case err != nil:
			return nil, "", err
		case change.Fix == nil && summaries == nil:
			return nil, "", ErrNoFix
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
func (h *hardener) nextEdit(ctx context.Context, tree *worktree.Tree, fault *Fault) (Change, []byte, error) {
	files, err := tree.Git().Tree(ctx, tree.Commit)
	if err != nil {
		return Change{}, nil, err
	}
	defer files.Close()
	audited, err := h.Audit(ctx, files)
	if err != nil {
		return Change{}, nil, err
	}
	change, err := fault.Next(pipeline.Load(files), audited)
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
	data, _, err = edit.Apply(data, []record.Fix{*change.Fix})
	return change, data, err
}
