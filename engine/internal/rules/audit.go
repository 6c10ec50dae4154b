package rules

import (
	"context"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Input is one repository to audit.
type Input struct {
	FS fs.FS
	// Named are files to read besides those in the usual places, or with OnlyNamed, instead of them.
	Named     []string
	OnlyNamed bool
	Settings  config.Repo
	// Repository returns owner/name, or "". It is asked only when a rule needs it, and may be nil.
	Repository func() string
	// Base holds the files before a change, for the rules that judge only what it adds. It may be nil.
	Base fs.FS
	// Lookup is nil when offline.
	Lookup lookup.Source
}

// Output is what the rules found.
type Output struct {
	Files []string
	// Included maps each file that a GitLab pipeline includes to that pipeline's own file.
	Included             map[string]string
	Findings, Suppressed []record.Finding
	Skipped, UnreadCalls []record.Skipped
	NotRun               []record.NotRun
}

// audit is what all passes over one repository share.
type audit struct {
	Input
	// stopped is closed when the audit is no longer wanted.
	stopped <-chan struct{}
	Repo    *pipeline.Repository
	rules   []*Rule
	// exprRules are those of the rules that look at expressions, of which there are many.
	exprRules []*Rule
	analyzer  *flow.Analyzer
	online    *online
	// These count the findings of all passes.
	blocking, lesser atomic.Int64
}

// offlineReason holds for the command line with no token, and for an App that is set to ask nobody.
const offlineReason = "needs to ask GitHub, and Pipeproof is offline or has no token"

// onlineWorkers is how many files are audited at once when they wait on the network.
const onlineWorkers = 8

// Run audits a repository. Its only error is the context's.
func Run(ctx context.Context, in Input) (Output, error) {
	a := &audit{Input: in, stopped: ctx.Done()}
	if named := slices.DeleteFunc(slices.Clone(in.Named), playwright.IsSource); in.OnlyNamed {
		a.Repo = pipeline.LoadFiles(in.FS, named...)
	} else {
		a.Repo = pipeline.Load(in.FS, named...)
	}
	out := Output{Files: a.Repo.Read, Included: a.Repo.Included}
	for _, err := range a.Repo.Errors {
		out.Skipped = append(out.Skipped, record.Skipped{File: err.Path, Line: err.Line, Reason: err.Reason})
	}
	for _, rule := range All() {
		switch setting := in.Settings.Rules[rule.ID]; {
		case setting == config.Off, rule.Pedantic && setting == "" && !in.Settings.Audit.Pedantic:
		case rule.Online && in.Lookup == nil:
			out.NotRun = append(out.NotRun, record.NotRun{Rule: rule.ID, Reason: offlineReason})
		default:
			a.rules = append(a.rules, rule)
		}
	}
	a.exprRules = slices.DeleteFunc(slices.Clone(a.rules), func(r *Rule) bool { return r.expr == nil })
	var remote flow.Remote
	workers := runtime.GOMAXPROCS(0)
	if in.Lookup != nil {
		a.online = newOnline(ctx, in.Lookup)
		remote, workers = a.online, max(workers, onlineWorkers)
	}
	a.analyzer = flow.NewAnalyzer(a.Repo, remote)

	tasks := a.tasks()
	passes := make([]pass, len(tasks))
	group, _ := safely.NewGroup(ctx, workers)
	for i, task := range tasks {
		group.Go(func() error {
			if ctx.Err() == nil {
				passes[i].audit = a
				passes[i].run(task)
			}
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return Output{}, err
	}
	var found []*occurrence
	for _, p := range passes {
		found, out.Skipped = append(found, p.found...), append(out.Skipped, p.skipped...)
		out.Files = append(out.Files, p.files...)
	}
	out.Findings, out.Suppressed = settle(found)
	out.UnreadCalls = a.unreadCalls()
	out.NotRun = append(out.NotRun, a.online.failures()...)
	return out, nil
}

func (a *audit) unreadCalls() (unread []record.Skipped) {
	for _, workflow := range a.Repo.Workflows {
		for _, job := range workflow.Jobs {
			isRemote := job.Uses != nil && job.Uses.Kind == pipeline.Remote
			if isRemote && (a.online == nil || a.online.Workflow(job.Uses) == nil) {
				unread = append(unread, record.Skipped{File: job.File.Path, Line: job.Uses.Node.Line, Reason: "it calls " + job.Uses.Node.Text()})
			}
		}
	}
	return unread
}

// task is the audit of one file.
type task struct {
	file string
	work func(*pass)
}

// run turns a panic into a file that was not read, since strangers write the files and a server audits them.
func (p *pass) run(t task) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case tooCostly:
			p.skipped = append(p.skipped, record.Skipped{File: t.file, Reason: string(cause)})
		default:
			p.skipped = append(p.skipped, record.Skipped{File: t.file, Reason: fmt.Sprintf("a bug in Pipeproof stopped the audit of this file: %v", cause)})
		}
	}()
	t.work(p)
}

func (a *audit) tasks() []task {
	tasks := []task{{".", (*pass).repositoryRules}}
	for _, w := range a.Repo.Workflows {
		tasks = append(tasks, task{w.File.Path, func(p *pass) { p.workflowRules(w) }})
	}
	for _, action := range a.Repo.Actions {
		tasks = append(tasks, task{action.File.Path, func(p *pass) { p.actionRules(action) }})
	}
	return append(tasks, a.specTasks()...)
}

func (p *pass) repositoryRules() {
	for _, p.rule = range p.rules {
		if p.rule.repository != nil {
			p.rule.repository(p)
		}
	}
}

func (p *pass) workflowRules(w *pipeline.Workflow) {
	if w.Platform == pipeline.GitHub {
		for _, pair := range w.Root.Pairs() {
			if pair.Key.Value != "jobs" {
				p.expressionRules(pair.Value, false)
			}
		}
	}
	for _, p.rule = range p.rules {
		if p.rule.workflow != nil {
			p.rule.workflow(p, w)
		}
	}
	p.jobRules(w.File, p.analyzer.Workflow(w))
}

func (p *pass) actionRules(action *pipeline.Action) {
	p.expressionRules(action.Root.Get("inputs"), false)
	p.expressionRules(action.Root.Get("outputs"), false)
	for _, p.rule = range p.rules {
		if p.rule.action != nil {
			p.rule.action(p, action)
		}
	}
	p.jobRules(action.File, p.analyzer.Action(action))
}

func (p *pass) jobRules(file *pipeline.File, result *flow.Result) {
	if result.Truncated {
		p.skip(pipeline.Pos{File: file}, fmt.Sprintf("its calls expand past the limit of %d steps", flow.MaxSteps))
	}
	for _, p.job = range result.Jobs {
		if p.isStopped() {
			return
		}
		p.step = nil
		if p.job.Via == nil && !p.job.Standalone {
			p.usesRules(p.job.Uses)
			for _, pair := range p.job.Node.Pairs() {
				if pair.Key.Value != "steps" && !p.onGitLab() {
					p.expressionRules(pair.Value, pair.Key.Value == "if")
				}
			}
			for _, p.rule = range p.rules {
				if p.rule.job != nil {
					p.rule.job(p, p.job)
				}
			}
		}
		for _, p.step = range p.job.Steps {
			if p.isStopped() {
				return
			}
			p.stepRules(p.step)
		}
	}
}

func (a *audit) isStopped() bool {
	select {
	case <-a.stopped:
		return true
	default:
		return false
	}
}

// maxScriptCommands keeps the cost of an audit linear, since a rule may read a whole script again for each of its commands.
const maxScriptCommands = 2000

func (p *pass) stepRules(step *flow.Step) {
	if step.Script != nil && len(step.Script.Commands) > maxScriptCommands {
		panic(tooCostly(fmt.Sprintf("the job %s has a script of more than %d commands, so move it to a file", code(step.Job.ID), maxScriptCommands)))
	}
	own := step.Via == nil
	if own {
		if err := shell.CheckLimits(step.Run.Text()); err != nil {
			p.skip(step.Run.Pos, err.Error())
		}
		p.usesRules(step.Uses)
		for _, pair := range step.Node.Pairs() {
			p.expressionRules(pair.Value, pair.Key.Value == "if")
		}
	}
	for _, p.rule = range p.rules {
		if p.rule.step != nil && own {
			p.rule.step(p, step)
		}
		if p.rule.anyStep != nil {
			p.rule.anyStep(p, step)
		}
	}
}

func (p *pass) usesRules(uses *pipeline.Uses) {
	if uses == nil || uses.Kind != pipeline.Remote {
		return
	}
	for _, p.rule = range p.rules {
		if p.rule.uses != nil {
			p.rule.uses(p, uses)
		}
	}
}

func (p *pass) expressionRules(root *pipeline.Node, condition bool) {
	root.Walk(func(node *pipeline.Node) {
		segments := node.Segments()
		if condition && segments == nil {
			segments = []pipeline.Segment{{Text: strings.TrimSpace(node.Value), End: len(node.Value), Expr: flow.Condition(node)}}
		}
		for _, segment := range segments {
			flow.Walk(segment.Expr, func(expr pipeline.Expr) {
				for _, p.rule = range p.exprRules {
					p.rule.expr(p, site{node, segment, condition}, expr)
				}
			})
		}
	})
}

// required reports whether a job is one of the checks that a merge waits for.
func (a *audit) required(job *pipeline.Job) bool { return job.Provides(a.Settings.RequiredChecks) }

func checkName(job *pipeline.Job) string {
	if name := job.Name.Text(); name != "" {
		return name
	}
	return job.ID
}
