package rules_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/internal/attack"
	"github.com/pipeproof/pipeproof/engine/internal/rules"
	"github.com/pipeproof/pipeproof/engine/lookup"
	"github.com/pipeproof/pipeproof/engine/record"
)

var update = flag.Bool("update", false, "write docs/rules.md again")

// savings are the ways in which people save the same file.
var savings = map[string]func([]byte) []byte{
	"plain":   func(data []byte) []byte { return data },
	"windows": func(data []byte) []byte { return []byte("\uFEFF" + strings.ReplaceAll(string(data), "\n", "\r\n")) },
	"utf-16": func(data []byte) []byte {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(data)
		return encoded
	},
}

func TestEachRuleFindsWhatItsFixturesMarkAndNothingElse(t *testing.T) {
	for _, rule := range rules.All() {
		for _, f := range fixturesOf(t, rule) {
			t.Run(rule.ID+"/"+f.name, func(t *testing.T) {
				for saving, save := range savings {
					fsys, want := f.build()
					for _, file := range fsys {
						file.Data = save(file.Data)
					}
					findings := audit(t, fsys, rule)
					require.ElementsMatch(t, want, places(findings), saving)
					require.False(t, f.name == "bad" && len(want) == 0, "the bad example marks no line")
					for _, finding := range findings {
						checkFix(t, f, save, fsys, rule, finding, len(findings))
					}
				}
			})
		}
	}
}

// checkFix holds each fix to leaving a file that can be read, with one finding fewer.
func checkFix(t *testing.T, f *fixture, save func([]byte) []byte, fsys fstest.MapFS, rule *rules.Rule, finding record.Finding, count int) {
	if finding.Fix == nil {
		require.Empty(t, f.fixed, "there is no fix")
		return
	}
	file := fsys[finding.File]
	before := file.Data
	after, _, err := engine.ApplyFixes(before, []record.Fix{*finding.Fix})
	require.NoError(t, err)
	if f.fixed != "" {
		require.Equal(t, string(save([]byte(marker.ReplaceAllString(whole(f.fixed), "")))), string(after))
	}
	file.Data = after
	require.Len(t, audit(t, fsys, rule), count-1)
	file.Data = before
}

func idsOf(list []*rules.Rule) (ids []string) {
	for _, rule := range list {
		ids = append(ids, rule.ID)
	}
	return ids
}

func TestTheSettingsTheRulesAndTheAgentsAgree(t *testing.T) {
	static, proved := idsOf(rules.All()), idsOf(rules.OfExperiments())
	assert.True(t, slices.IsSorted(static) && slices.IsSorted(proved))
	assert.ElementsMatch(t, config.RuleIDs(), slices.Concat(static, proved))
	assert.Equal(t, proved, slices.DeleteFunc(attack.Rules(), func(id string) bool { return slices.Contains(static, id) }))
}

func workflow(fragment string) fstest.MapFS {
	return fstest.MapFS{workflowPath: {Data: []byte(whole(fragment))}}
}

func TestAFindingShowsThePathOfItsValue(t *testing.T) {
	findings := audit(t, workflow(`on: issues
steps:
  - env: {RAW: "${{ github.event.issue.title }}"}
    run: echo "SUBJECT=$RAW" >> "$GITHUB_ENV"
  - run: ./notify ${{ env.SUBJECT }}
`), rules.ByID("template-injection"))
	require.Len(t, findings, 1)
	assert.Equal(t, []record.Hop{
		{File: workflowPath, Line: 7, Name: "github.event.issue.title"},
		{File: workflowPath, Line: 7, Name: "env.RAW"},
		{File: workflowPath, Line: 8, Name: "env.SUBJECT"},
	}, findings[0].Flow)
}

func TestNoFixIsOfferedWhereAVariableWouldMeanSomethingElse(t *testing.T) {
	for _, script := range []string{`jq '${{ github.event.issue.title }}'`, `sh -c "echo ${{ github.event.issue.title }}"`, `make ${{ github.ref_name }}`} {
		findings := audit(t, workflow("on: issues\nsteps:\n  - run: "+script+"\n"), rules.ByID("template-injection"))
		require.Len(t, findings, 1, script)
		assert.Nil(t, findings[0].Fix, script)
	}
}

type outage struct{ world }

func (outage) Refs(context.Context, string) (lookup.Refs, error) {
	return lookup.Refs{}, errors.New("the rate limit is used up")
}

func TestARuleWithoutItsAnswerIsListedAsNotRun(t *testing.T) {
	fsys := workflow("steps:\n  - uses: acme/tool@" + commit("f") + "\n")
	for reason, source := range map[string]lookup.Source{"needs to ask GitHub": nil, "the rate limit is used up": outage{}} {
		out, err := rules.Run(t.Context(), rules.Input{FS: fsys, Lookup: source})
		require.NoError(t, err)
		i := slices.IndexFunc(out.NotRun, func(n record.NotRun) bool { return n.Rule == "impostor-commit" })
		require.GreaterOrEqual(t, i, 0)
		assert.Contains(t, out.NotRun[i].Reason, reason)
		assert.False(t, slices.ContainsFunc(out.Findings, func(f record.Finding) bool { return f.Rule == "impostor-commit" }))
	}
}

func TestCallsThatMultiplyAreCutOffAndReported(t *testing.T) {
	fsys := workflow("steps:\n  - uses: ./.github/actions/a\n")
	fsys[".github/actions/a/action.yml"] = &fstest.MapFile{Data: []byte("runs:\n  using: composite\n  steps:\n" + strings.Repeat("  - uses: ./.github/actions/a\n", 9))}
	out, err := rules.Run(t.Context(), rules.Input{FS: fsys})
	require.NoError(t, err)
	require.Len(t, out.Skipped, 1)
	assert.Contains(t, out.Skipped[0].Reason, "limit")
}

func FuzzRun(f *testing.F) {
	seeds, _ := os.ReadDir("testdata")
	for _, seed := range seeds {
		data, _ := os.ReadFile(path.Join("testdata", seed.Name()))
		for _, part := range strings.Split(string(data), " --\n")[1:] {
			text, _, _ := strings.Cut(part, "\n-- ")
			f.Add(whole(text + "\n"))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		fsys := fstest.MapFS{}
		for _, name := range []string{workflowPath, "action.yml", ".gitlab-ci.yml", ".github/dependabot.yml", "a.spec.ts", "test_a.py"} {
			fsys[name] = &fstest.MapFile{Data: []byte(text)}
		}
		out, err := rules.Run(t.Context(), rules.Input{FS: fsys, Lookup: world{}, Settings: config.Repo{Audit: config.Audit{Pedantic: true}}})
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprint(out.Skipped), "a bug in Pipeproof")
		for _, finding := range out.Findings {
			require.Positive(t, finding.Line)
			require.Positive(t, finding.Severity.Rank())
		}
	})
}

const referenceHead = `# Rules

This page is generated from the rules and their tests, by ` + "`go test ./engine/internal/rules -update`" + `.
Examples leave out what does not matter, so a job's keys may stand at the top. [Audit](audit.md) says how to run
the rules, and [settings](settings.md) how to change a severity or turn one off.

| Rule | Finds | Runs |
| --- | --- | --- |
`

func TestTheReferenceIsUpToDate(t *testing.T) {
	var table, sections strings.Builder
	for _, rule := range rules.All() {
		runs := map[[2]bool]string{{}: "always", {true}: "when pedantic", {false, true}: "with a token", {true, true}: "when pedantic, with a token"}
		fmt.Fprintf(&table, "| [%s](#%[1]s) | %s | %s |\n", rule.ID, rule.Title, runs[[2]bool{rule.Pedantic, rule.Online}])
		fmt.Fprintf(&sections, "\n## %s\n\n%s. %s\n\n%s\n", rule.ID, rule.Title, rule.Why, rule.Grading)
		for i, f := range fixturesOf(t, rule)[:2] {
			if i == 1 {
				fmt.Fprintf(&sections, "\n%s\n", rule.Advice)
			}
			for _, file := range f.files {
				if len(file.Data) == 0 {
					continue
				}
				if file.Name != workflowPath {
					fmt.Fprintf(&sections, "\nIn `%s`:\n", file.Name)
				}
				language := strings.NewReplacer(".yml", "yaml", ".txt", "text", ".", "").Replace(path.Ext(file.Name))
				fmt.Fprintf(&sections, "\n```%s\n%s```\n", language, file.Data)
			}
		}
	}
	for _, rule := range rules.OfExperiments() {
		fmt.Fprintf(&table, "| [%s](#%[1]s) | %s | in an attack |\n", rule.ID, rule.Title)
		fmt.Fprintf(&sections, "\n## %s\n\n%s. %s\n\nThe %s agent proves it. %s\n\n%s\n", rule.ID, rule.Title, rule.Why, rule.Agent, rule.Grading, rule.Advice)
	}
	const page = "../../../docs/rules.md"
	want := referenceHead + table.String() + sections.String()
	if *update {
		require.NoError(t, os.WriteFile(page, []byte(want), 0o644))
	}
	got, err := os.ReadFile(page)
	require.NoError(t, err)
	require.True(t, want == string(got), "docs/rules.md is out of date: run this test with -update")
}

func TestNoFixTakesTheCredentialFromAScriptThatPushes(t *testing.T) {
	rule := rules.All()[slices.IndexFunc(rules.All(), func(r *rules.Rule) bool { return r.ID == "artipacked" })]
	for script, wantsFix := range map[string]bool{"git push\n": false, "date\n": true} {
		findings := audit(t, fstest.MapFS{
			".github/workflows/ci.yml": {Data: []byte(whole("steps:\n  - uses: actions/checkout@v4\n  - run: make table\n"))},
			"Makefile":                 {Data: []byte("table:\n\tsh tools/refresh.sh\n")},
			"tools/refresh.sh":         {Data: []byte(script)},
		}, rule)
		require.Len(t, findings, 1)
		require.Equal(t, wantsFix, findings[0].Fix != nil, script)
	}
}
