package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var staleCacheKey = Rule{
	ID: "stale-cache-key", Agent: record.Dependency,
	Title:  "A cache's key does not change with the lockfile",
	Why:    "A cache is never rewritten under the same key, so the job keeps getting the old dependencies.",
	Advice: "Put `${{ hashFiles(...) }}` of the lockfile in the key.",
	Grading: "Medium for installed packages such as `node_modules`, and low for a download cache. The lockfile must be in the repository, " +
		"and a key with a part that cannot be seen is let pass.",
	step: checkCacheKey,
}

// cachedFolders are what each package manager fills, and the lockfiles that decide it.
var cachedFolders = []struct {
	folders, lockfiles []string
	installed          bool
}{
	{[]string{"node_modules"}, nodeLockfiles, true},
	{[]string{".venv", "venv", "virtualenvs"}, pythonLockfiles, true},
	{[]string{"vendor/bundle"}, []string{"Gemfile.lock"}, true},
	{[]string{".npm", ".pnpm-store", ".yarn/cache", ".cache/yarn"}, nodeLockfiles, false},
	{[]string{".cache/pip", ".cache/pypoetry", ".cache/uv"}, pythonLockfiles, false},
	{[]string{"go/pkg/mod"}, []string{"go.sum", "go.mod"}, false},
	{[]string{".cargo/registry"}, []string{"Cargo.lock"}, false},
}

var (
	nodeLockfiles   = []string{"package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "npm-shrinkwrap.json"}
	pythonLockfiles = []string{"uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock", "requirements.txt"}
)

func checkCacheKey(p *pass, step *flow.Step) {
	key, paths := step.With.Get("key"), strings.Fields(step.With.Get("path").Text())
	if cache := step.Job.Node.Get("cache"); p.onGitLab() && step.Index == 0 {
		for _, entry := range cache.Items() {
			if files := entry.Get("key", "files"); files != nil {
				checkHashed(p, files, entry.Get("paths").Strings(), files.Strings())
			}
		}
	}
	if key == nil || !oneOf(step.Uses.Name(), "actions/cache", "actions/cache/restore") {
		return
	}
	var patterns []string
	visible := true
	for _, segment := range key.Segments() {
		flow.Walk(segment.Expr, func(expr pipeline.Expr) {
			for _, arg := range argsOf(expr, "hashFiles") {
				pattern, ok := arg.(*actionlint.StringNode)
				if visible = visible && ok; ok {
					patterns = append(patterns, pattern.Value)
				}
			}
			name := flow.Name(expr)
			visible = visible && (name == "" || strings.HasPrefix(name, "runner.") || strings.HasPrefix(name, "matrix.") ||
				oneOf(name, "github.job", "github.workflow") || strings.HasPrefix(name, "env.") && step.Scope.Segment(key, segment).Texts != nil)
		})
	}
	// With a checkout in a folder, the patterns do not start at the repository's root.
	if visible && !slices.ContainsFunc(step.Job.Steps, func(s *flow.Step) bool { return len(s.Intakes) > 0 && s.Intakes[0].Dir != "" }) {
		checkHashed(p, key, paths, patterns)
	}
}

func checkHashed(p *pass, key *pipeline.Node, paths, patterns []string) {
	for _, kind := range cachedFolders {
		cached := slices.IndexFunc(paths, func(name string) bool {
			name = "/" + strings.TrimRight(name, "/*")
			return slices.ContainsFunc(kind.folders, func(folder string) bool { return strings.HasSuffix(name, "/"+folder) })
		})
		if cached < 0 {
			continue
		}
		lockfiles := slices.DeleteFunc(slices.Clone(p.Repo.Paths), func(name string) bool { return !slices.Contains(kind.lockfiles, path.Base(name)) })
		hashed := func(name string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(path.Clean(pattern), name) })
		}
		own := slices.IndexFunc(lockfiles, func(name string) bool {
			return path.Dir(name) == "." || path.Dir(name) == path.Dir(path.Clean(paths[cached]))
		})
		if own >= 0 && !slices.ContainsFunc(lockfiles, hashed) {
			p.report(hit{
				at: key.Pos, severity: severityIf(kind.installed, record.Medium, record.Low), subject: paths[cached],
				message: "The key of the cache of " + code(paths[cached]) + " does not change when " + code(lockfiles[own]) + " does.",
			})
			return
		}
	}
}
