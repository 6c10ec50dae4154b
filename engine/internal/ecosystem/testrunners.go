package ecosystem

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// TestRunner says how to steer a test runner.
type TestRunner struct {
	// Name is the same for every way to start it.
	Name string
	// Only returns the arguments to add to a call so that it runs just some tests, which are named as its log names them.
	Only func(argv, tests []string) []string
	// OfFiles returns arguments, in place of a call's, that run the tests of some files whatever the call's filters
	// are, and stop at the first failure. The files are relative to the call's folder.
	OfFiles func(args, files []string) []string
	// OfFunctions returns the arguments to add so that it runs the test functions with some plain names.
	// Only a runner that starts quickly has it, since others would gain nothing.
	OfFunctions func(argv, names []string) []string
	// FlagsFirst is set where all that follows a file is taken for more files.
	FlagsFirst bool
	// UpdateSnapshots makes it write its snapshots again.
	UpdateSnapshots Words
	// QuickFlags make a run end sooner, when only its exit code matters.
	QuickFlags Words
	// QuickEnv adds NAME=value to a run of OfFiles, so that it starts sooner.
	QuickEnv []string
}

// RunnerOf returns the test runner that a command starts, or nil. argv starts with the tool.
func RunnerOf(argv []string) *TestRunner {
	check, _ := Classify(argv)
	if check.Kind != Test {
		return nil
	}
	return cmp.Or(ToolNamed(check.Name).Runner, ToolOf(argv).Runner)
}

// ShortTestName drops the file and the suites from a test's name.
func ShortTestName(test string) string {
	for _, separator := range []string{" › ", " > ", "::"} {
		if at := strings.LastIndex(test, separator); at >= 0 {
			test = test[at+len(separator):]
		}
	}
	return test
}

func mapped(texts []string, change func(string) string) []string {
	changed := slices.Clone(texts)
	for i, text := range changed {
		changed[i] = change(text)
	}
	return changed
}

// endingInAny returns a regular expression for a text that ends in one of some names.
func endingInAny(names []string) string {
	return "(" + strings.Join(mapped(names, regexp.QuoteMeta), "|") + ")$"
}
