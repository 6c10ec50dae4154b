package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxSourceBytes caps the line that a finding quotes.
const maxSourceBytes = 400

// maxFindings caps an audit, since aliases and calls let a few lines make any number.
// High and critical ones are counted apart, so that lesser ones cannot crowd them out.
const maxFindings = 50_000

// pass is one walk of the rules over one file, and all that it calls.
type pass struct {
	*audit
	rule *Rule
	// job and step are where the walk is. Either may be nil.
	job  *flow.Job
	step *flow.Step

	found []*occurrence
	// files are those that the pass read itself.
	files   []string
	skipped []record.Skipped
	// full is set once the pass has said that it leaves findings out.
	full bool
	// testedLockfiles holds the answers of [pass.testsWith], by workflow and lockfile.
	testedLockfiles map[[2]string]bool
	// stepsRead holds what the last job or action that was asked about reads of its steps' results.
	stepsRead struct {
		owner *pipeline.Node
		names map[string]bool
	}
}

// hit is what a rule says about one occurrence.
type hit struct {
	at       pipeline.Pos
	severity record.Severity
	// subject tells this occurrence from the rule's others, without its place.
	subject string
	message string
	// advice replaces the rule's own.
	advice string
	// value is the one whose path is shown.
	value flow.Value
	fix   *record.Fix
	// exposes is set when the fault gives away the job's token and secrets.
	exposes  bool
	pedantic bool
	// secret keeps the line out of the finding.
	secret bool
}

// occurrence is a finding that has yet to be told from its repeats.
type occurrence struct {
	record.Finding
	file    *pipeline.File
	subject string
	// stepKey and stepLine are those of the step that holds the finding.
	stepKey  string
	stepLine int
}

func (p *pass) skip(at pipeline.Pos, reason string) {
	p.skipped = append(p.skipped, record.Skipped{File: at.File.Path, Line: at.Line, Reason: reason})
}

func (p *pass) onGitLab() bool { return p.job != nil && p.job.Workflow.Platform == pipeline.GitLab }

func (p *pass) report(h hit) {
	setting := p.Settings.Rules[p.rule.ID]
	if h.pedantic && !p.Settings.Audit.Pedantic {
		return
	}
	job, step := p.job, p.step
	if step != nil && step.Via != nil {
		job, step, h = ownCaller(job, step, h)
	}
	severity, reported := cmp.Or(record.Severity(setting), h.severity), &p.lesser
	if severity.Blocks() {
		reported = &p.blocking
	}
	if reported.Load() >= maxFindings {
		if !p.full {
			p.skip(h.at, fmt.Sprintf("from here on, some are left out, since the audit is past the limit of %d findings", maxFindings))
		}
		p.full = true
		return
	}
	o := &occurrence{file: h.at.File, subject: h.subject, Finding: record.Finding{
		Rule: p.rule.ID, Agent: p.rule.Agent, Severity: severity, Evidence: record.Static,
		File: h.at.File.Path, Line: h.at.Line, Column: h.at.Column, Source: clip(h.at.File.Line(h.at.Line), maxSourceBytes),
		Message: h.message, Advice: cmp.Or(h.advice, p.rule.Advice), Fix: h.fix,
	}}
	if h.secret {
		o.Source = ""
	}
	for _, hop := range h.value.Path() {
		o.Flow = append(o.Flow, record.Hop{File: hop.File.Path, Line: hop.Line, Name: hop.Name})
	}
	if len(o.Flow) == 1 && o.Flow[0].Line == o.Line && o.Flow[0].File == o.File {
		o.Flow = nil
	}
	content := ""
	if job != nil {
		o.Reach = p.reach(p.job, h)
		if step == nil || step.Action == nil {
			o.Job = job.ID
		}
		if h.subject == "" && step == nil {
			content, o.JobSteps = jobContent(job.Job), jobSteps(job.Job)
		}
	}
	if step != nil {
		o.Step, o.stepLine = clip(step.Title(), maxSourceBytes), step.Line
		o.stepKey = cmp.Or(step.ID, step.Name.Text(), step.Uses.Name())
	}
	o.ContentHash = record.Fingerprint(o.Rule, h.subject, content)
	p.found = append(p.found, o)
	reported.Add(o.weight())
}

// weight counts a long finding as several.
func (o *occurrence) weight() int64 {
	const hopBytes, bytesPerFinding = 64, 512
	size := len(o.File) + len(o.Job) + len(o.Step) + len(o.Source) + len(o.Message) + hopBytes*len(o.Flow)
	if o.Fix != nil {
		size += len(o.Fix.Text)
	}
	return int64(1 + size/bytesPerFinding)
}

// ownCaller moves a finding in another repository's file to the line here that leads to it.
func ownCaller(job *flow.Job, step *flow.Step, h hit) (*flow.Job, *flow.Step, hit) {
	via := step.Via
	h.message += " This happens in " + h.at.File.Path + ", line " + strconv.Itoa(h.at.Line) + "."
	h.at, h.fix = via.Node.Pos, nil
	for _, hop := range h.value.Path() {
		if hop.File == via.Node.File && strings.HasPrefix(hop.Name, "inputs.") {
			h.at = hop.Pos
		}
	}
	for step != nil && step.Via != nil {
		step = step.Parent
	}
	for job.Via != nil {
		job = job.Caller
	}
	return job, step, h
}

func (p *pass) reach(job *flow.Job, h hit) record.Reach {
	var reach record.Reach
	if h.exposes {
		reach.Secrets, reach.WriteToken = job.HasSecrets, job.WriteToken()
	}
	staysLocal := !h.exposes && p.rule.Agent != record.FalseGreen
	if job.Standalone || h.severity == record.Low || staysLocal {
		return reach
	}
	for job.Caller != nil {
		job = job.Caller
	}
	dependents := job.Dependents()
	reach.Jobs = len(dependents)
	reach.RequiredCheck = p.required(job.Job) || slices.ContainsFunc(dependents, p.required)
	return reach
}

// jobContent is what a job does, without the names that people change.
func jobContent(job *pipeline.Job) string {
	var content strings.Builder
	for _, step := range job.Steps {
		content.WriteString(step.Uses.Name() + step.Run.Text() + "\x00")
	}
	return content.String()
}

// jobSteps leaves out the actions that nearly every job starts with.
func jobSteps(job *pipeline.Job) (hashes []string) {
	const maxSteps = 8
	for _, step := range job.Steps {
		name := step.Uses.Name()
		if name != "actions/checkout" && !strings.Contains(name, "/setup-") && len(hashes) < maxSteps {
			hashes = append(hashes, record.Fingerprint(name, step.Run.Text())[:8])
		}
	}
	return hashes
}

// settle keeps the worst of the findings that several callers lead to, gives each
// its fingerprint, and sets aside those that a comment ignores.
func settle(found []*occurrence) (findings, suppressed []record.Finding) {
	place := func(a, b *occurrence) int {
		if order := cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.Rule, b.Rule), strings.Compare(a.subject, b.subject))
	}
	slices.SortStableFunc(found, func(a, b *occurrence) int { return cmp.Or(place(a, b), b.Severity.Rank()-a.Severity.Rank()) })
	found = slices.CompactFunc(found, func(a, b *occurrence) bool { return place(a, b) == 0 })

	findings = make([]record.Finding, 0, len(found))
	repeats := make(map[[5]string]int, len(found))
	comments := map[*pipeline.File]*ignores{}
	for _, o := range found {
		identity := [5]string{o.Rule, o.File, o.Job, o.stepKey, o.subject}
		o.Fingerprint = record.Fingerprint(append(identity[:], strconv.Itoa(repeats[identity]))...)
		repeats[identity]++
		if _, ok := comments[o.file]; !ok {
			comments[o.file] = ignoresIn(o.file)
		}
		if comments[o.file].hides(o) {
			suppressed = append(suppressed, o.Finding)
		} else {
			findings = append(findings, o.Finding)
		}
	}
	return findings, suppressed
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// code quotes a piece of a pipeline for a message, on one line.
func code(text string) string {
	return "`" + clip(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "`", "'"), 100) + "`"
}

// reportOnFile reports a fault that belongs to no one job, though a job led to it.
func (p *pass) reportOnFile(h hit) {
	job, step := p.job, p.step
	p.job, p.step = nil, nil
	p.report(h)
	p.job, p.step = job, step
}

// envRule gives a rule the hooks that show it every `env` mapping.
func envRule(rule Rule, check func(p *pass, env *pipeline.Node)) Rule {
	rule.workflow = func(p *pass, w *pipeline.Workflow) { check(p, w.Env) }
	rule.job = func(p *pass, job *flow.Job) { check(p, job.Env) }
	rule.step = func(p *pass, step *flow.Step) { check(p, step.Env) }
	return rule
}
