package attack

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/record"
)

// enter writes an outcome into the run, unless the experiment did not apply.
func (c *campaign) enter(e experiment, o outcome) bool {
	if o.notApplicable {
		return false
	}
	if o.entry.Verdict == record.Broke {
		f := o.finding
		job := cmp.Or(f.job, e.job)
		proved := record.Finding{
			Rule: cmp.Or(f.rule, e.kind.rule), Agent: e.kind.agent, Severity: f.severity, Evidence: record.Proved,
			File: f.at.File.Path, Line: f.at.Line, Column: f.at.Column, Source: f.at.File.Line(f.at.Line), Job: job.ID,
			Message: f.message, Advice: f.advice, Proof: fmt.Sprintf("The control run was green. Twice, %s.", o.reason),
			Reach: record.Reach{Jobs: len(job.Dependents()), RequiredCheck: job.Provides(c.Workspace.Settings.RequiredChecks)},
		}
		if step := stepAt(job, proved); step != nil {
			proved.Step = step.Title()
		}
		proved.Fingerprint = record.Fingerprint(proved.Rule, proved.File, job.ID, cmp.Or(proved.Step, proved.Source))
		if f.group != "" {
			proved.Fingerprint = record.Fingerprint(proved.Rule, f.group)
		}
		if _, err := fs.Stat(c.Workspace.Files, proved.File); err != nil && e.caller != nil && e.caller.Uses != nil {
			// Nobody here can open or mend another repository's workflow, so the finding stands where it is called.
			f.at, proved.Message = e.caller.Uses.Node.Pos, fmt.Sprintf("%s The command is in %s, line %d.", proved.Message, proved.File, proved.Line)
			proved.File, proved.Line, proved.Column, proved.Source = f.at.File.Path, f.at.Line, f.at.Column, f.at.File.Line(f.at.Line)
		}
		o.entry.Finding = c.prove(job, proved, c.Ignored(proved.Rule, f.at))
	}
	c.run.Experiments = append(c.run.Experiments, o.entry)
	return true
}

// prove records a finding and returns its fingerprint. Where the audit suspected
// the same fault, that finding becomes proved and keeps its identity.
func (c *campaign) prove(job *pipeline.Job, proved record.Finding, ignored bool) string {
	setting := c.Workspace.Settings.Rules[proved.Rule]
	if setting == config.Off {
		return ""
	}
	proved.Severity = cmp.Or(record.Severity(setting), proved.Severity)
	same := func(f record.Finding) bool {
		fromAudit := f.ContentHash != ""
		suspectedInSameStep := fromAudit && f.Job == job.ID && stepAt(job, f) == stepAt(job, proved)
		samePlace := f.Line == proved.Line || suspectedInSameStep
		sameFault := f.Rule == proved.Rule && f.File == proved.File && samePlace
		return sameFault || f.Fingerprint == proved.Fingerprint
	}
	if i := slices.IndexFunc(c.run.Suppressed, same); i >= 0 {
		return c.run.Suppressed[i].Fingerprint
	} else if ignored {
		c.run.Suppressed = append(c.run.Suppressed, proved)
		return proved.Fingerprint
	}
	// Of several in one step, prefer one on the command's line or after it, since that is where `|| true` and its like stand.
	i := slices.IndexFunc(c.run.Findings, func(f record.Finding) bool { return same(f) && f.Line >= proved.Line })
	if i < 0 {
		i = slices.IndexFunc(c.run.Findings, same)
	}
	if i < 0 {
		c.run.Findings = append(c.run.Findings, proved)
		return proved.Fingerprint
	}
	known := &c.run.Findings[i]
	if worse := proved.Severity.Rank() > known.Severity.Rank(); worse || known.Evidence != record.Proved {
		known.Agent, known.Evidence, known.Proof = proved.Agent, record.Proved, proved.Proof
		if worse {
			known.Severity, known.Message = proved.Severity, proved.Message
		}
	}
	return known.Fingerprint
}

// stepAt returns the job's step that holds a finding's line, or nil.
func stepAt(job *pipeline.Job, f record.Finding) *pipeline.Step {
	for _, step := range job.Steps {
		if step.File.Path == f.File && f.Line >= step.Line && f.Line <= lastLine(step.Node, step.File) {
			return step
		}
	}
	return nil
}

func lastLine(node *pipeline.Node, file *pipeline.File) (last int) {
	node.Walk(func(n *pipeline.Node) {
		if end := n.PosAt(max(len(n.Value)-2, 0)); end.File == file {
			last = max(last, end.Line)
		}
	})
	return last
}
