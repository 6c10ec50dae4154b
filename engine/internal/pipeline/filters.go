package pipeline

import (
	"regexp"
	"strings"
)

// AdmitsPath reports whether a change to one file passes the trigger's path filters.
func (t *Trigger) AdmitsPath(name string) bool { return admits(t.Paths, t.PathsIgnore, name) }

// AdmitsBranch reports whether a branch passes the trigger's branch filters.
func (t *Trigger) AdmitsBranch(name string) bool { return admits(t.Branches, t.BranchesIgnore, name) }

// OnlyForTags reports whether no push to a branch passes the trigger's filters.
func (t *Trigger) OnlyForTags() bool {
	return len(t.Tags)+len(t.TagsIgnore) > 0 && len(t.Branches)+len(t.BranchesIgnore) == 0
}

func admits(wanted, ignored []string, name string) bool {
	if len(wanted) > 0 {
		return matchesFilters(wanted, name)
	}
	return !matchesFilters(ignored, name)
}

// matchesFilters lets the last pattern that matches decide, since one that starts with ! takes a match back.
func matchesFilters(patterns []string, name string) (matches bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if compiled, err := regexp.Compile(filterRegexp(pattern)); err == nil && compiled.MatchString(name) {
			matches = !negated
		}
	}
	return matches
}

// filterRegexp translates GitHub's filter patterns, which are no globs: ? and + repeat what stands
// before them, and ** crosses folders wherever it stands.
func filterRegexp(pattern string) string {
	var out strings.Builder
	for rest := pattern; rest != ""; {
		used := 1
		switch {
		case strings.HasPrefix(rest, "**/"):
			out.WriteString("(?:.*/)?")
			used = 3
		case strings.HasPrefix(rest, "**"):
			out.WriteString(".*")
			used = 2
		case rest[0] == '*':
			out.WriteString("[^/]*")
		case rest[0] == '\\' && len(rest) > 1:
			out.WriteString(regexp.QuoteMeta(rest[1:2]))
			used = 2
		case strings.ContainsRune("?+[]-", rune(rest[0])):
			out.WriteByte(rest[0])
		default:
			out.WriteString(regexp.QuoteMeta(rest[:1]))
		}
		rest = rest[used:]
	}
	return "^" + out.String() + "$"
}
