package pipeline

import (
	"cmp"
	"slices"
	"strings"
)

// ReadWorkflow reads a GitHub workflow. The error, an [*Error], means that
// nothing could be read; lesser faults are in the workflow's Errors.
func ReadWorkflow(path string, data []byte) (*Workflow, error) {
	root, r, err := readMapping(path, data, "a workflow")
	if err != nil {
		return nil, err
	}
	jobs := root.Get("jobs")
	if !jobs.Is(Map) {
		return nil, cmp.Or(jobs, root).errorf("a workflow needs a mapping of `jobs`")
	}
	w := &Workflow{
		File: root.File, Root: root,
		Name:        root.Get("name"),
		Env:         root.Get("env"),
		Defaults:    readDefaults(root),
		Permissions: root.Get("permissions"),
		Concurrency: root.Get("concurrency"),
		Triggers:    readTriggers(root.Get("on")),
	}
	if len(w.Triggers) == 0 {
		r.fail(root.Pos, "a workflow needs an event under `on`")
	}
	r.checkExpressions(w.Env)
	for _, pair := range jobs.Pairs() {
		w.Jobs = append(w.Jobs, r.job(w, pair))
	}
	w.Errors = r.errors
	return w, nil
}

// ReadAction reads an action.yml. Its errors are like those of [ReadWorkflow].
func ReadAction(path string, data []byte) (*Action, error) {
	root, r, err := readMapping(path, data, "an action")
	if err != nil {
		return nil, err
	}
	runs := root.Get("runs")
	if runs.Get("using") == nil {
		return nil, cmp.Or(runs, root).errorf("an action needs `runs.using`")
	}
	r.checkExpressions(runs)
	action := &Action{
		File: root.File, Root: root,
		Name:    root.Get("name"),
		Inputs:  readInputs(root.Get("inputs")),
		Outputs: readOutputs(root.Get("outputs")),
		Runs: Runs{
			Using: strings.ToLower(runs.Get("using").Text()),
			Main:  runs.Get("main").Text(), Pre: runs.Get("pre").Text(), Post: runs.Get("post").Text(),
			PreIf: runs.Get("pre-if"), PostIf: runs.Get("post-if"),
			Image: runs.Get("image"), Entrypoint: runs.Get("entrypoint"), Args: runs.Get("args"), Env: runs.Get("env"),
			Steps: r.steps(runs.Get("steps")),
		},
	}
	for _, input := range action.Inputs {
		input.Type = "string" // an action's inputs are text, whatever they declare
	}
	action.Errors = r.errors
	return action, nil
}

// reader collects the faults that do not stop a file from being read.
type reader struct{ errors []*Error }

func (r *reader) fail(at Pos, format string, args ...any) {
	r.errors = append(r.errors, at.errorf(format, args...))
}

func readMapping(path string, data []byte, what string) (*Node, *reader, error) {
	file, err := NewFile(path, data)
	if err != nil {
		return nil, nil, err
	}
	docs, err := parseYAML(file, true)
	switch {
	case err != nil:
		return nil, nil, err
	case len(docs) == 0:
		return nil, nil, emptyFile(file)
	case !docs[0].root.Is(Map):
		return nil, nil, docs[0].root.errorf("%s must be a mapping", what)
	}
	r := &reader{}
	if len(docs) > 1 {
		r.fail(docs[1].root.Pos, "%s must be a single YAML document", what)
	}
	for _, key := range docs[0].duplicates {
		r.fail(key.Pos, "the key `%s` is given twice", key.Value)
	}
	return docs[0].root, r, nil
}

const commentedOut = "the file holds nothing but comments"

func emptyFile(file *File) *Error {
	if strings.Contains(file.Text, "#") {
		return &Error{Path: file.Path, Line: 1, Reason: commentedOut}
	}
	return &Error{Path: file.Path, Line: 1, Reason: "the file is empty"}
}

func readTriggers(on *Node) []*Trigger {
	var triggers []*Trigger
	for _, item := range on.Items() {
		if item.Is(String) {
			triggers = append(triggers, &Trigger{Pos: item.Pos, Event: item.Value})
		}
		for _, pair := range item.Pairs() {
			c := pair.Value
			triggers = append(triggers, &Trigger{
				Pos: pair.Key.Pos, Event: pair.Key.Value, Config: c,
				Types:    c.Get("types").Strings(),
				Branches: c.Get("branches").Strings(), BranchesIgnore: c.Get("branches-ignore").Strings(),
				Tags: c.Get("tags").Strings(), TagsIgnore: c.Get("tags-ignore").Strings(),
				Paths: c.Get("paths").Strings(), PathsIgnore: c.Get("paths-ignore").Strings(),
				Inputs:  readInputs(c.Get("inputs")),
				Outputs: readOutputs(c.Get("outputs")),
				Secrets: readInputs(c.Get("secrets")),
			})
		}
	}
	return triggers
}

func readInputs(node *Node) []*Input {
	var inputs []*Input
	for _, pair := range node.Pairs() {
		inputs = append(inputs, &Input{
			Pos: pair.Key.Pos, Name: pair.Key.Value,
			Type:     cmp.Or(pair.Value.Get("type").Text(), "string"),
			Default:  pair.Value.Get("default"),
			Required: pair.Value.Get("required").IsTrue(),
			Options:  pair.Value.Get("options").Strings(),
		})
	}
	return inputs
}

func readOutputs(node *Node) []*Output {
	var outputs []*Output
	for _, pair := range node.Pairs() {
		outputs = append(outputs, &Output{Name: pair.Key.Value, Value: pair.Value.Get("value")})
	}
	return outputs
}

func readDefaults(owner *Node) Defaults {
	run := owner.Get("defaults", "run")
	return Defaults{Shell: run.Get("shell"), WorkingDirectory: run.Get("working-directory")}
}

func (r *reader) job(w *Workflow, pair Pair) *Job {
	n, before := pair.Value, len(r.errors)
	strategy := n.Get("strategy")
	job := &Job{
		Pos: pair.Key.Pos, Workflow: w, Node: n, ID: pair.Key.Value,
		Name: n.Get("name"), Needs: n.Get("needs").Strings(), If: r.condition(n),
		RunsOn: n.Get("runs-on"), Environment: n.Get("environment"),
		Permissions: n.Get("permissions"), Concurrency: n.Get("concurrency"),
		Strategy:  Strategy{strategy, strategy.Get("matrix"), strategy.Get("fail-fast"), strategy.Get("max-parallel")},
		Container: readContainer("", n.Get("container")),
		Env:       n.Get("env"), Defaults: readDefaults(n), Outputs: n.Get("outputs"),
		TimeoutMinutes: n.Get("timeout-minutes"), ContinueOnError: n.Get("continue-on-error"),
		Steps: r.steps(n.Get("steps")),
		Uses:  r.uses(n), With: n.Get("with"), Secrets: n.Get("secrets"),
	}
	for _, service := range n.Get("services").Pairs() {
		job.Services = append(job.Services, readContainer(service.Key.Value, service.Value))
	}
	r.checkExpressions(n)
	if n.Get("steps") == nil && n.Get("uses") == nil {
		r.fail(job.Pos, "job `%s` needs `steps` or `uses`", job.ID)
	}
	for _, need := range n.Get("needs").Items() {
		if w.Root.Get("jobs").Entry(need.Value).Key == nil {
			r.fail(need.Pos, "job `%s` needs `%s`, which is not a job of this workflow", job.ID, need.Value)
		}
	}
	if len(r.errors) > before {
		job.Err = slices.MinFunc(r.errors[before:], func(a, b *Error) int { return a.Line - b.Line })
	}
	return job
}

func readContainer(name string, n *Node) *Container {
	if n == nil {
		return nil
	}
	if !n.Is(Map) {
		return &Container{Name: name, Node: n, Image: n}
	}
	return &Container{
		Name: name, Node: n, Image: n.Get("image"), Credentials: n.Get("credentials"),
		Env: n.Get("env"), Ports: n.Get("ports"), Volumes: n.Get("volumes"), Options: n.Get("options"),
	}
}

// steps flattens `parallel` groups. A step that only waits for or cancels others becomes a Control of the step before it.
func (r *reader) steps(list *Node) []*Step {
	if list != nil && !list.Is(List) {
		r.fail(list.Pos, "`steps` must be a list")
		return nil
	}
	var steps []*Step
	for _, n := range list.Items() {
		switch {
		case n.Get("uses") != nil || n.Get("run") != nil:
			if step := r.step(n); step != nil {
				steps = append(steps, step)
			}
		case n.Get("parallel") != nil:
			steps = append(steps, r.steps(n.Get("parallel"))...)
		case n.Get("wait") == nil && n.Entry("wait-all").Key == nil && n.Get("cancel") == nil:
			r.fail(n.Pos, "a step needs `run` or `uses`")
		case len(steps) > 0:
			last := steps[len(steps)-1]
			last.Then = append(last.Then, Control{
				IDs: cmp.Or(n.Get("cancel"), n.Get("wait")).Strings(), All: n.Entry("wait-all").Key != nil, Cancel: n.Get("cancel") != nil,
			})
		}
	}
	for i, step := range steps {
		step.Index = i
	}
	return steps
}

func (r *reader) step(n *Node) *Step {
	step := &Step{
		Pos: n.Pos, Node: n, ID: n.Get("id").Text(), Name: n.Get("name"), If: r.condition(n),
		Uses: r.uses(n), With: n.Get("with"),
		Run: n.Get("run"), Shell: n.Get("shell"), WorkingDirectory: n.Get("working-directory"),
		Env: n.Get("env"), TimeoutMinutes: n.Get("timeout-minutes"), ContinueOnError: n.Get("continue-on-error"),
		Background: n.Get("background").IsTrue(),
	}
	switch {
	case step.Run != nil && !step.Run.IsScalar():
		r.fail(step.Run.Pos, "`run` must be text")
		return nil
	case step.Run != nil && step.Uses != nil:
		r.fail(n.Pos, "a step cannot have both `run` and `uses`")
	case step.Run == nil && step.Uses == nil:
		return nil
	}
	return step
}

func (r *reader) uses(owner *Node) *Uses {
	node := owner.Get("uses")
	if node == nil {
		return nil
	}
	uses := ParseUses(node)
	if uses == nil {
		r.fail(node.Pos, "`uses: %s` must be owner/repo@ref, ./path, $/path or docker://image", node.Value)
	}
	return uses
}

func (r *reader) condition(owner *Node) *Node {
	node := owner.Get("if")
	if node.Is(String) && !node.HasExpr() {
		if _, err := ParseIf(node.Value); err != nil {
			r.fail(node.Pos, "%v", err)
		}
	}
	return node
}

func (r *reader) checkExpressions(root *Node) {
	root.Walk(func(n *Node) {
		for _, segment := range n.segments {
			if segment.Err != nil {
				r.fail(n.PosAt(segment.Start), "%v", segment.Err)
				return
			}
		}
	})
}
