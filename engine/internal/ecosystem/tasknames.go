package ecosystem

import "strings"

// notChecking are the words that mark a task as serving a check, not being one.
const notChecking Words = `clean cleanup setup install prepare init start stop up down teardown report reports results
	summary summarize upload download fix update generate gen deps env data watch serve server logs list merge collect
	publish deploy notify comment parse get find create seed apply matrix print show version`

func scriptKind(file string) Kind {
	name, _, _ := strings.Cut(file, ".")
	return taskKind(name)
}

// taskKind judges a task, target or script by the words of its name.
func taskKind(name string) Kind {
	words := splitWords(name)
	has := func(wanted Words) bool { return wanted.AnyIn(words) }
	checksTypes := has("type types") && has("check test")
	// CMake's makefiles call make for each program that they build, with its name in the target.
	isCMakesOwn := strings.Contains(name, "CMakeFiles/")
	switch {
	case len(words) == 0 || has(notChecking) || isCMakesOwn:
		return ""
	case has("fmt format formatting prettier spotless gofmt"):
		if has("check verify lint test") {
			return Format
		}
		return ""
	case checksTypes || has("typecheck tsc mypy pyright"):
		return Type
	case has("lint eslint vet clippy checkstyle flake8 ruff staticcheck"):
		return Lint
	case Words("build compile assemble all").Has(words[0]):
		return Build
	case has("test tests unittest unittests runtests pytest e2e spec jest vitest"), name == "t", name == "check":
		return Test
	}
	return ""
}

// splitWords cuts at punctuation and where camel case starts a word.
func splitWords(name string) []string {
	var spaced strings.Builder
	for i, r := range name {
		if i > 0 && 'A' <= r && r <= 'Z' && 'a' <= name[i-1] && name[i-1] <= 'z' {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
	}
	return strings.FieldsFunc(strings.ToLower(spaced.String()), func(r rune) bool { return strings.ContainsRune(" :-_./", r) })
}
