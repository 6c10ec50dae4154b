package pipeline

import (
	"cmp"
	"slices"
	"strings"
)

// gitLabKeywords are the top-level keys that are not jobs.
var gitLabKeywords = []string{
	"default", "include", "stages", "types", "variables", "workflow", "spec",
	"image", "services", "cache", "before_script", "after_script",
}

// readGitLab reads a pipeline, and the child pipelines that it triggers.
func (r *Repository) readGitLab(whole *Repository, name string) error {
	queue := []string{name}
	for i := 0; i < len(queue) && i <= maxIncludes; i++ {
		g := &gitLabReader{repo: whole, workflow: &Workflow{Platform: GitLab}, budget: 4 * MaxNodes}
		root, err := g.load(queue[i], nil)
		if err != nil && i == 0 {
			return err
		}
		if err != nil {
			r.Errors = append(r.Errors, AsError(queue[i], err))
			continue
		}
		// A child pipeline is often made of several files, each of which is read alone here.
		g.incomplete = g.incomplete || i > 0 || kindOf(name) != gitLabFile
		w := g.pipeline(root)
		whole.weight.Add(int64(max(g.loaded, 4*MaxNodes-g.budget)))
		r.Workflows, r.Read, r.Errors = append(r.Workflows, w), append(r.Read, g.files...), append(r.Errors, w.Errors...)
		for _, job := range w.Jobs {
			for _, entry := range flatten(job.Node.Get("trigger", "include")) {
				w.Includes = append(w.Includes, entry)
				for _, child := range g.localFiles(entry) {
					if whole.Has(child) && !slices.Contains(queue, child) {
						queue = append(queue, child)
					}
				}
			}
		}
	}
	return nil
}

func (g *gitLabReader) pipeline(root *Node) *Workflow {
	w := g.workflow
	w.File, w.Root, w.Name = root.File, root, root.Get("workflow", "name")
	w.Triggers = []*Trigger{{Pos: root.Pos, Event: "push"}, {Pos: root.Pos, Event: "pull_request"}}
	w.Env = variables(g.dereference(root.Get("variables"), 0))
	g.defaults = slices.Clone(root.Get("default").Pairs())
	for _, key := range []string{"image", "services", "cache", "before_script", "after_script"} {
		if global := root.Entry(key); global.Key != nil {
			g.defaults = append(g.defaults, global)
		}
	}
	for _, pair := range root.pairs {
		if name := pair.Key.Value; strings.HasPrefix(name, ".") || slices.Contains(gitLabKeywords, name) {
			continue
		}
		if len(w.Jobs) == maxGitLabJobs {
			g.fail(pair.Key.Pos, "the pipeline has more than the limit of %d jobs", maxGitLabJobs)
			break
		}
		before := len(g.errors)
		job := g.job(pair)
		if g.budget < 0 {
			g.fail(job.Pos, "with extends and references expanded, the pipeline is past the limit of %d values", 4*MaxNodes)
			break
		}
		if len(g.errors) > before {
			job.Err = g.errors[before]
		}
		w.Jobs = append(w.Jobs, job)
	}
	orderByStage(w)
	w.Errors = g.errors
	return w
}

func (g *gitLabReader) job(pair Pair) *Job {
	n := g.dereference(g.withDefaults(g.extend(pair.Value, 0)), 0)
	job := &Job{
		Pos: pair.Key.Pos, Workflow: g.workflow, Node: n, ID: pair.Key.Value, Name: pair.Key,
		Environment: n.Get("environment"), Container: gitLabContainer(n.Get("image")), Env: variables(n.Get("variables")),
		TimeoutMinutes: minutes(n.Get("timeout")), Strategy: Strategy{Matrix: parallelMatrix(n.Get("parallel"))},
		Rules: listOf(n.Get("rules")), Artifacts: n.Get("artifacts"),
	}
	if allow := n.Get("allow_failure"); allow.Is(Bool) {
		job.ContinueOnError = allow
	}
	for _, service := range flatten(n.Get("services")) {
		container := gitLabContainer(service)
		image, _, _ := strings.Cut(container.Image.Text(), ":")
		container.Name = cmp.Or(service.Get("alias").Text(), strings.ReplaceAll(image, "/", "-"))
		job.Services = append(job.Services, container)
	}
	if script := g.script(n.Get("before_script"), n.Get("script")); script != nil {
		job.Steps = append(job.Steps, &Step{Pos: script.Pos, Node: script, Name: derived(script.Pos, String, "script"), Run: script})
	}
	if after := g.script(n.Get("after_script")); after != nil {
		job.Steps = append(job.Steps, &Step{
			Pos: after.Pos, Node: after, Index: len(job.Steps), Name: derived(after.Pos, String, "after_script"), Run: after,
			If: derived(after.Pos, String, "always()"), ContinueOnError: derived(after.Pos, Bool, "true"),
		})
	}
	if cmp.Or(n.Get("script"), n.Get("trigger"), n.Get("run")) == nil {
		if g.incomplete {
			job.Err = job.errorf("job `%s` takes its script from a file outside this repository", job.ID)
		} else {
			g.fail(job.Pos, "job `%s` needs `script` or `trigger`", job.ID)
		}
	}
	return job
}

// extend lays a job over the ones that it extends.
func (g *gitLabReader) extend(n *Node, depth int) *Node {
	var base *Node
	for _, name := range n.Get("extends").Items() {
		parent := g.workflow.Root.Get(name.Value)
		g.budget -= 1 + len(parent.Pairs())
		switch {
		case g.budget < 0:
			return n
		case depth >= maxExtendsDepth:
			g.fail(name.Pos, "`extends` goes in a circle, or deeper than %d levels", maxExtendsDepth)
			return n
		case parent != nil:
			base = merge(base, g.extend(parent, depth+1))
		case !g.incomplete:
			g.fail(name.Pos, "`extends` names `%s`, which does not exist", name.Value)
		}
	}
	return merge(base, n)
}

// withDefaults adds each default that the job inherits and does not set itself.
func (g *gitLabReader) withDefaults(n *Node) *Node {
	inherit := n.Get("inherit", "default")
	if !n.Is(Map) || inherit.IsFalse() {
		return n
	}
	filled := &Node{Pos: n.Pos, Kind: Map, Style: Derived, pairs: slices.Clone(n.pairs)}
	for _, pair := range g.defaults {
		if filled.Entry(pair.Key.Value).Key == nil && (!inherit.Is(List) || slices.Contains(inherit.Strings(), pair.Key.Value)) {
			filled.pairs = append(filled.pairs, pair)
		}
	}
	return filled
}

// dereference replaces each !reference with what it names.
func (g *gitLabReader) dereference(n *Node, depth int) *Node {
	if g.budget -= 1 + len(n.Text())/32; !n.Is(List) && !n.Is(Map) {
		return n
	}
	if g.budget < 0 {
		return &Node{Pos: n.Pos}
	}
	if n.reference {
		return cmp.Or(g.reference(n, depth), &Node{Pos: n.Pos})
	}
	resolved := &Node{Pos: n.Pos, Kind: n.Kind, Style: n.Style}
	for _, item := range n.items {
		resolved.items = append(resolved.items, g.dereference(item, depth))
	}
	for _, pair := range n.pairs {
		resolved.pairs = append(resolved.pairs, Pair{pair.Key, g.dereference(pair.Value, depth)})
	}
	return resolved
}

func (g *gitLabReader) reference(n *Node, depth int) *Node {
	keys := n.Strings()
	if len(keys) == 0 || depth >= maxReferenceDepth {
		g.fail(n.Pos, "a !reference is empty, goes in a circle, or is nested deeper than %d levels", maxReferenceDepth)
		return nil
	}
	target := g.extend(g.workflow.Root.Get(keys[0]), 0).Get(keys[1:]...)
	if target == nil && !g.incomplete {
		g.fail(n.Pos, "!reference names [%s], which does not exist", strings.Join(keys, ", "))
	}
	return g.dereference(target, depth+1)
}

// script joins lists of commands into the one script that GitLab makes of them.
func (g *gitLabReader) script(lists ...*Node) *Node {
	var parts []*Node
	var text strings.Builder
	for _, list := range lists {
		for _, command := range flatten(list) {
			if !command.IsScalar() {
				g.fail(command.Pos, "a command must be text; put quotes around one that has a colon and a space in it")
				continue
			}
			parts = append(parts, command)
			text.WriteString(command.Value + "\n")
		}
	}
	if parts == nil {
		return nil
	}
	return &Node{Pos: parts[0].Pos, Kind: String, Style: Derived, Value: text.String(), items: parts}
}

// orderByStage makes a job with no `needs` wait for every job of the stages before its own.
func orderByStage(w *Workflow) {
	stages := []string{"build", "test", "deploy"}
	if declared := listOf(w.Root.Get("stages")); declared != nil {
		stages = declared.Strings()
	}
	stages = slices.Concat([]string{".pre"}, stages, []string{".post"})
	ranks, ids := map[*Job]int{}, map[string]bool{}
	for _, job := range w.Jobs {
		ranks[job], ids[job.ID] = slices.Index(stages, cmp.Or(job.Node.Get("stage").Text(), "test")), true
	}
	var ordered []string
	earlier := map[int]int{}
	for _, job := range slices.SortedStableFunc(slices.Values(w.Jobs), func(a, b *Job) int { return ranks[a] - ranks[b] }) {
		if _, ok := earlier[ranks[job]]; !ok {
			earlier[ranks[job]] = len(ordered)
		}
		ordered = append(ordered, job.ID)
	}
	for _, job := range w.Jobs {
		needs := job.Node.Get("needs")
		if needs == nil {
			job.Needs = slices.Clip(ordered[:earlier[ranks[job]]])
		}
		for _, need := range flatten(needs) {
			if id := cmp.Or(need.Get("job"), need).Text(); ids[id] && cmp.Or(need.Get("project"), need.Get("pipeline")) == nil {
				job.Needs = append(job.Needs, id)
			}
		}
	}
}
