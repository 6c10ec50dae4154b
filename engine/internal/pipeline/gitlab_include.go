package pipeline

import (
	"cmp"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// GitLab's own limits.
const (
	maxIncludes       = 150
	maxExtendsDepth   = 11
	maxReferenceDepth = 10
)

// maxGitLabJobs caps a pipeline, in which each job may wait for all those of the stages before.
const maxGitLabJobs = 5000

// Interpolation is a $[[ inputs.name ]] that GitLab pastes into a script.
type Interpolation struct {
	Pos
	// Text is what stands between the brackets, and Value what it gave.
	Text, Value string
	// Free is set when whoever starts the pipeline may give any text.
	Free bool
}

// gitLabReader gathers one pipeline from its files.
type gitLabReader struct {
	reader
	repo     *Repository
	workflow *Workflow
	files    []string
	defaults []Pair
	// incomplete is set when some of the pipeline lives in a file that is not here.
	incomplete bool
	// budget counts down the values that includes, extends and references may make.
	budget int
	// loaded counts the values of its files.
	loaded int
}

// load returns a file merged over all that it includes. Inputs is nil for the pipeline's own file.
func (g *gitLabReader) load(name string, inputs *Node) (*Node, error) {
	data, err := g.repo.readFile(name)
	if err != nil {
		return nil, err
	}
	file, err := NewFile(name, data)
	if err != nil {
		return nil, err
	}
	docs, err := parseYAML(file, false)
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return nil, emptyFile(file)
	}
	root := docs[len(docs)-1].root
	if !root.Is(Map) {
		return nil, root.errorf("a GitLab pipeline must be a mapping")
	}
	g.files, g.loaded = append(g.files, name), g.loaded+weigh(root)
	if spec := docs[0].root.Get("spec", "inputs"); len(docs) > 1 && spec != nil {
		root = g.interpolate(root, spec, inputs, false)
	}
	return merge(g.includes(root.Get("include")), root), nil
}

func (g *gitLabReader) includes(list *Node) (merged *Node) {
	for _, entry := range flatten(list) {
		g.workflow.Includes = append(g.workflow.Includes, entry)
		inputs := cmp.Or(entry.Get("inputs"), &Node{Kind: Map})
		for _, name := range g.localFiles(entry) {
			// Including a file again adds nothing unless its inputs differ.
			if slices.Contains(g.files, name) && len(inputs.pairs) == 0 {
				continue
			}
			if len(g.files) > maxIncludes || g.budget < 0 || g.loaded > MaxNodes {
				g.fail(entry.Pos, "the pipeline includes more than the limit of %d files or %d values", maxIncludes, MaxNodes)
				g.incomplete = true
				return merged
			}
			included, err := g.load(name, inputs)
			g.includeFailed(entry, name, unlessCommentedOut(err))
			included.Walk(func(*Node) { g.budget-- })
			merged = merge(merged, included)
		}
	}
	return merged
}

func (g *gitLabReader) includeFailed(entry *Node, name string, err error) {
	if err == nil {
		return
	}
	g.incomplete = true
	switch {
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrInvalid):
		g.errors = append(g.errors, AsError(name, err))
	case entry.Get("rules") == nil: // with rules, the file need not exist
		g.fail(entry.Pos, "the included file %s does not exist", name)
	}
}

// localFiles returns the files of this repository that an include entry names.
func (g *gitLabReader) localFiles(entry *Node) []string {
	target := cmp.Or(entry.Get("local"), entry).Text()
	if target == "" || strings.Contains(target, "://") || strings.Contains(target, "$") {
		g.incomplete = true
		return nil
	}
	target = cleanPath(target)
	if !strings.Contains(target, "*") {
		return []string{target}
	}
	// In GitLab's patterns, ** is any text, slashes included.
	pattern, err := regexp.Compile("^" + strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]*").Replace(regexp.QuoteMeta(target)) + "$")
	if err != nil {
		g.fail(entry.Pos, "the pattern cannot be used: %v", err)
		return nil
	}
	return slices.DeleteFunc(slices.Clone(g.repo.Paths), func(name string) bool { return !pattern.MatchString(name) })
}

// interpolate fills in each $[[ inputs.name ]], in keys and values.
func (g *gitLabReader) interpolate(n, spec, inputs *Node, inScript bool) *Node {
	if n.Kind == String {
		return g.interpolateText(n, spec, inputs, inScript)
	}
	filled := *n
	filled.items, filled.pairs = nil, nil
	for _, item := range n.items {
		filled.items = append(filled.items, g.interpolate(item, spec, inputs, inScript))
	}
	for _, pair := range n.pairs {
		value := g.interpolate(pair.Value, spec, inputs, strings.HasSuffix(pair.Key.Value, "script"))
		filled.pairs = append(filled.pairs, Pair{g.interpolate(pair.Key, spec, inputs, false), value})
	}
	return &filled
}

func (g *gitLabReader) interpolateText(n, spec, inputs *Node, inScript bool) *Node {
	var text strings.Builder
	rest := n.Value
	for g.budget >= 0 {
		before, after, _ := strings.Cut(rest, "$[[")
		block, after, closed := strings.Cut(after, "]]")
		if !closed {
			break
		}
		access, _, _ := strings.Cut(block, "|")
		name := strings.TrimPrefix(strings.TrimSpace(access), "inputs.")
		declared := spec.Get(name)
		value := cmp.Or(inputs.Get(name), declared.Get("default"))
		if inScript {
			g.workflow.Interpolations = append(g.workflow.Interpolations, Interpolation{
				Pos: n.PosAt(len(n.Value) - len(rest) + len(before)), Text: strings.TrimSpace(block), Value: value.Text(),
				Free: inputs == nil && declared.Get("options") == nil && declared.Get("regex") == nil &&
					cmp.Or(declared.Get("type").Text(), "string") == "string",
			})
		}
		if value != nil && value.Kind != String && n.Value == "$[["+block+"]]" {
			value.Walk(func(*Node) { g.budget-- })
			return value
		}
		if value == nil {
			value = NewString(n.Pos, "${"+name+"}") // not known until the pipeline starts
		}
		g.budget -= 1 + len(value.Value)/32
		text.WriteString(before + value.Value)
		rest = after
	}
	if rest == n.Value {
		return n
	}
	return &Node{Pos: n.Pos, Kind: String, Style: Derived, Value: text.String() + rest, template: n}
}

// merge lays one value over another: mappings merge key by key, and all else is replaced.
func merge(under, over *Node) *Node {
	if over == nil {
		return under
	}
	if !under.Is(Map) || !over.Is(Map) {
		return over
	}
	set := pairSet{pairs: slices.Clone(under.pairs)}
	for _, pair := range over.pairs {
		if i := set.index(pair.Key.Value); i >= 0 {
			set.pairs[i] = Pair{pair.Key, merge(set.pairs[i].Value, pair.Value)}
		} else {
			set.add(pair)
		}
	}
	return &Node{Pos: over.Pos, Kind: Map, Style: Derived, pairs: set.pairs}
}

// flatten returns the items of nested lists.
func flatten(n *Node) []*Node {
	if !n.Is(List) {
		return n.Items()
	}
	var items []*Node
	for _, item := range n.items {
		items = append(items, flatten(item)...)
	}
	return items
}
