package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/rhysd/actionlint"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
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
				visible = visible && ok
				if ok {
					patterns = append(patterns, pattern.Value)
				}
			}
			name := flow.Name(expr)
			isFixed := oneOf(name, "", "github.job", "github.workflow") || strings.HasPrefix(name, "runner.") || strings.HasPrefix(name, "matrix.")
			isKnownVariable := strings.HasPrefix(name, "env.") && step.Scope.Segment(key, segment).Texts != nil
			if !isFixed && !isKnownVariable {
				visible = false
			}
		})
	}
	// With a checkout in a folder, the patterns do not start at the repository's root.
	if visible && !slices.ContainsFunc(revisit(step.Job, step.Job.Steps), func(s *flow.Step) bool { return len(s.Intakes) > 0 && s.Intakes[0].Dir != "" }) {
		checkHashed(p, key, paths, patterns)
	}
}

// checkHashed reports the first cached folder of a package manager whose lockfile the key does not hash. Installed packages matter more than downloads.
func checkHashed(p *pass, key *pipeline.Node, paths, patterns []string) {
	for _, severity := range []record.Severity{record.Medium, record.Low} {
		for _, e := range ecosystem.All() {
			folders := e.Packages.InstallFolders
			if severity == record.Low {
				folders = e.Packages.DownloadFolders
			}
			cached := firstEndingIn(paths, folders)
			if cached == "" {
				continue
			}
			if lockfile := unhashedLockfile(p, e, cached, patterns); lockfile != "" {
				p.report(hit{
					at: key.Pos, severity: severity, subject: cached,
					message: "The key of the cache of " + code(cached) + " does not change when " + code(lockfile) + " does.",
				})
				return
			}
		}
	}
}

func firstEndingIn(paths []string, folders ecosystem.Words) string {
	for _, name := range paths {
		trimmed := "/" + strings.TrimRight(name, "/*")
		if slices.ContainsFunc(folders.List(), func(folder string) bool { return strings.HasSuffix(trimmed, "/"+folder) }) {
			return name
		}
	}
	return ""
}

// unhashedLockfile returns the lockfile at the root or beside a cached folder, unless the patterns cover any of the ecosystem's.
func unhashedLockfile(p *pass, e *ecosystem.Ecosystem, cached string, patterns []string) (own string) {
	for _, name := range p.Repo.Paths {
		if !e.FixesVersions(name) {
			continue
		}
		if slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(path.Clean(pattern), name) }) {
			return ""
		}
		if decidesFolder := path.Dir(name) == "." || path.Dir(name) == path.Dir(path.Clean(cached)); decidesFolder && own == "" {
			own = name
		}
	}
	return own
}
