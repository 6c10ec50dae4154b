package attack

import (
	"context"
	"io/fs"
	"slices"
	"unicode/utf8"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/record"
)

// expectationExperiments make the golden files and snapshots wrong. Tests that write them anew, or
// that overlook a difference, still run and still notice an abort, so no other fault shows that loss.
func (c *campaign) expectationExperiments(lost []lostTest) []experiment {
	expected := &part{dir: ".", sources: expectedOutputs(c.Workspace.Files)}
	// What the base noticed may have been in a file that is gone.
	deletesOne := c.change != nil && slices.ContainsFunc(c.change.files, func(name string) bool { return ecosystem.IsExpectedOutput(name) && !c.change.keeps(name) })
	// Tests that the change silences are a finding of their own.
	if len(expected.sources) == 0 || deletesOne || len(lost) > 0 {
		return nil
	}
	return []experiment{c.defectExperiment(expected, "the golden files and snapshots are wrong", c.spoilExpectations)}
}

// expectedOutputs also looks in the folders that [eachFile] leaves out, since testdata is one.
func expectedOutputs(files fs.FS) (names []string) {
	_ = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && ecosystem.IsExpectedOutput(name) && !ecosystem.DecidesChecks(name) {
			names = append(names, name)
		}
		return nil // a folder that cannot be read holds nothing to use
	})
	return names
}

// spoilExpectations can find only what the base noticed, since a file's name is no proof that a test compares with it.
func (c *campaign) spoilExpectations(ctx context.Context, b breakage) (observation, error) {
	wrong := b.part.edit(c.Workspace.Files, "wrong results", func(_, text string) (string, []string) { return misspelled(text), nil })
	seen, err := b.tryAgainstBase(ctx, wrong)
	if seen.verdict == record.Broke && seen.finding.job == nil {
		seen.finding.advice = "Have the tests compare with these files and fail on a difference, or delete the files. CI must not write them anew."
		// A test that was rewritten or deleted may have left its files behind.
		if slices.ContainsFunc(c.change.files, mayHoldTests) {
			seen.finding.severity = record.Medium
		}
	}
	return seen, err
}

func mayHoldTests(name string) bool {
	return ecosystem.IsTest(name) && !ecosystem.IsExpectedOutput(name) || inlineTests(name) != ""
}

var lastLetterOrDigit = lazy.Regexp(`(?m)[[:alnum:]][^[:alnum:]\n]*$`)

// misspelled changes one letter or digit in each line, and leaves quotes and brackets as they are.
func misspelled(text string) string {
	if !utf8.ValidString(text) {
		return text
	}
	return lastLetterOrDigit().ReplaceAllStringFunc(text, func(end string) string {
		if end[0] == '1' {
			return "2" + end[1:]
		}
		return "1" + end[1:]
	})
}
