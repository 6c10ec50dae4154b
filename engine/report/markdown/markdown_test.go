package markdown

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/pipeproof/pipeproof/engine/record"
)

const gitHubLimit = 65535

var (
	origin = Origin{RepoURL: "https://github.example/acme/shop", Commit: "0123456789abcdef"}

	ownHTML = regexp.MustCompile(`^(<details><summary>[\w' ]+</summary>|</details>)\s*$`)
	ownLink = regexp.MustCompile(`^` + regexp.QuoteMeta(origin.RepoURL) + `/[\w%./~-]+(#L\d+)?$`)
	acted   = regexp.MustCompile(`@|#\d|://`)
)

// everything writes each kind of document with the same text in every field.
func everything(s string, findings int) []string {
	change := &record.Run{
		Score: &record.Score{Grade: "A"}, BaseScore: &record.Score{Grade: "A"},
		Skipped: []record.Skipped{{File: s, Line: 1, Reason: s}}, NotRun: []record.NotRun{{Rule: s, Reason: s}},
		Experiments: []record.Experiment{{Agent: record.Agent(s), Job: s, Fault: s, Reason: s}, {Workflow: s, Fault: noFault + s, Reason: s}, {Agent: record.Agent(s), Verdict: record.Held}},
		Threats:     []record.Threat{{Title: s, Reason: s}, {Title: s, Reason: s, Verdict: record.ThreatFail}},
	}
	for i := range findings {
		change.Findings = append(change.Findings, record.Finding{
			Rule: fmt.Sprint(i/20, s), Severity: record.High, Evidence: record.Static, File: s, Line: 3, Job: s,
			Message: s, Source: s, Advice: s, Proof: s, Flow: []record.Hop{{File: s, Name: s}}, Fix: &record.Fix{Text: s},
		})
	}
	change.Fixed, change.Suppressed = change.Findings, change.Findings
	seen := &record.Observation{Summary: s, Output: s}
	repair := &record.Repair{
		Category: record.Category(s), Reason: s, Workflow: s, Job: s, Patch: s, Source: s, Fixer: s, Red: seen, Green: seen,
		Cause: s, Advice: s, Limits: []string{s}, StayedGreen: []string{s}, SameCause: []string{s}, Suspects: []record.Suspect{{File: s}},
		AddsDependency: true, AddedDependencies: []string{s},
		Triage: &record.Triage{FailedStep: s, Tests: []string{s, s}, Excerpt: []record.LogLine{{Text: s + "."}}},
	}
	repairs := []*record.Repair{repair, repair, repair}
	hardening := &record.Hardening{
		Patch: s, LeftOut: []record.LeftOut{{Finding: change.Findings[0], Reason: s}},
		Fixes: []record.VerifiedFix{{Finding: change.Findings[0], Change: s, Before: change.Experiments, After: change.Experiments[:1]}},
	}
	return []string{
		WithNotes(Audit(change, origin), s, s, s, s, s, s), Attack(change, origin), Repairs(repairs, []string{s}),
		Comment{Origin: origin, Change: change, Offers: repairs}.String(),
		Fix(repair, origin, origin.RepoURL+"/actions/runs/1"), Suggestion(change.Findings[0]),
		Hardening(hardening, origin), HardeningPull(hardening, origin), Progress(origin.Commit, s),
	}
}

// assertInert renders a document as GitHub's dialect and looks at what came of it.
func assertInert(t *testing.T, document string) {
	t.Helper()
	require.LessOrEqual(t, len(document), gitHubLimit)
	require.True(t, utf8.ValidString(document))
	source := []byte(document + "\n\nEND")
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	require.Equal(t, "END", string(root.LastChild().Lines().Value(source)), "a fence was left open")
	_ = ast.Walk(root, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			assert.NotRegexp(t, acted, string(util.UnescapePunctuations(node.Value(source))))
		case *ast.Link:
			assert.Regexp(t, ownLink, string(node.Destination))
		case *ast.HTMLBlock:
			assert.Regexp(t, ownHTML, string(node.Lines().Value(source)))
		case *ast.Heading:
			assert.Greater(t, node.Level, 1)
		case *ast.RawHTML, *ast.AutoLink, *ast.Image, *ast.ThematicBreak, *ast.CodeBlock:
			t.Errorf("the text made a %s in:\n%s", node.Kind(), document)
		}
		return ast.WalkContinue, nil
	})
}

func FuzzTextStaysText(f *testing.F) {
	for _, seed := range []string{
		"", "@octocat and @acme/admins", "fixes #1, acme/shop#2", "<img src=x onerror=alert(1)> <!--", "&#64;octocat",
		"```\n@octocat\n````\n<b>", "a\r```\r@octocat", "`@octocat", "`a`@b`c`", "@``a", "#``1", `\` + "`@a`", "[a](https://example.com) ![a](b)",
		"www.example.com a@example.com", "x) @octocat (", "../../../other", "# heading", "---", "1. item", "a\n===", "\xff\x00\x1b[2J\u202e",
		strings.Repeat("`", 300) + "\n@octocat", strings.Repeat("@ ", 400),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, document := range everything(s, 2) {
			assertInert(t, document)
		}
	})
}

// This is too slow a seed for the fuzzer, which gives an input ten seconds.
func TestLongTextStaysText(t *testing.T) {
	for _, document := range everything(strings.Repeat("é<", 40000), 2) {
		assertInert(t, document)
	}
}

func TestEveryShortRunOfMarkupStaysText(t *testing.T) {
	pieces := []string{"", " ", "`", `\`, "@", "#", "1", "a", ".", ":", "//", "www", "[", "](", "<", ">", "-", "&", "\n"}
	for _, a := range pieces {
		for _, b := range pieces {
			var paragraphs []string
			for _, c := range pieces {
				for _, d := range pieces {
					paragraphs = append(paragraphs, Text(a+b+c+d))
				}
			}
			assertInert(t, strings.Join(paragraphs, "\n\n"))
		}
	}
}

func TestHugeRunIsCutBetweenItems(t *testing.T) {
	documents := everything(strings.Repeat("<`é", 300), 2000)
	for _, document := range documents {
		assertInert(t, document)
	}
	assert.Contains(t, documents[0], "did not fit")
}

func TestTextShowsAsWritten(t *testing.T) {
	var html bytes.Buffer
	require.NoError(t, goldmark.Convert([]byte(Text("*Pin* actions/checkout@v4, as `a_b` <does>")), &html))
	assert.Equal(t, "<p>*Pin* <code>actions/checkout@v4,</code> as <code>a_b</code> &lt;does&gt;</p>\n", html.String())
	assert.Equal(t, "Fix the ＠a ＃1 (skip ci) job", FixTitle(&record.Repair{Job: "@a\n#1 [skip ci]"}))
}

func TestWorstComesFirstAndRepeatsAreGrouped(t *testing.T) {
	change := &record.Run{Score: &record.Score{Value: 60, Grade: "C"}, BaseScore: &record.Score{Value: 95, Grade: "A"}}
	for line := range 40 {
		change.Findings = append(change.Findings, record.Finding{Rule: "unpinned-uses", Severity: record.Low, Evidence: record.Static, File: "ci.yml", Line: line + 1, Message: "Unpinned."})
	}
	change.Findings = append(change.Findings, record.Finding{Rule: "masked-exit-code", Severity: record.High, Evidence: record.Proved, File: "a b.yml", Line: 9, Job: "test", Message: "Hidden.", Source: "  run: x", Proof: "Seen twice."})

	comment := Comment{Origin: origin, Change: change}.String()
	assert.Contains(t, comment, "(https://github.example/acme/shop/blob/0123456789abcdef/a%20b.yml#L9)")
	assert.Contains(t, comment, "- and 24 more")
	start, _, _ := strings.Cut(Plain(comment), "\n\n`ci.yml:1`")
	assert.Equal(t, strings.Join([]string{
		"Pipeproof at `0123456`", "Resilience score: 60 (C), down 35 from 95 (A).", "New findings",
		"`masked-exit-code` (high, proved)", "`a b.yml:9`, job `test`: Hidden.", "    run: x", "Proof: Seen twice.",
		"`unpinned-uses` (low, static) in 40 places",
	}, "\n\n"), start)
}

func TestPatchIsShownExactlyOrNotAtAll(t *testing.T) {
	assert.Equal(t, "````diff\n+```\n \n````", patch("+```\n \n"))
	assert.Contains(t, patch("+a\r\n"), base64.StdEncoding.EncodeToString([]byte("+a\r\n")))
	assert.Contains(t, patch(strings.Repeat("+a\n", 20000)), "too large to show")
}
