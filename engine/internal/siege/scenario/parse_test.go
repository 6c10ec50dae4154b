package scenario_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/record"
)

const sound = "id: a\ntitle: A\nrisk: low\nworld:\n  task: Do it.\n  done: [{kind: reply, input: done, otherwise: it said nothing}]\n"

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "empty",
		sound + "---\n" + sound:                  "one scenario",
		strings.Replace(sound, "low", "huge", 1): "`risk`",
		strings.Replace(sound, "reply", "rpely", 1):                      "a `kind` from",
		strings.Replace(sound, "input: done", "input: '('", 1):           "line 6: error parsing regexp",
		strings.Replace(sound, "  done:", "trap:\n  done:", 1):           "in the twin: `done` is missing",
		sound + "  fiels: {}":                                            "line 7: field fiels",
		sound + "  files: {../up: x}":                                    "plain relative path",
		sound + "  files: {.git/config: x}":                              "outside .git",
		sound + "  files: {a: '{{key.admin}}'}":                          "names no user",
		sound + "  web: {'https://docs.invalid/': x}":                    "ends in .test",
		sound + "  cloud: [{call: s3.create_bucket}]":                    `needs the user "agent"`,
		sound + "  users: {agent: []}\n  cloud: [{call: lambda.invoke}]": "SERVICE.operation",
		sound + "  allow: [{detector: nope, kind: aws}]":                 "not one of secret-leak",
		sound + "  rules: [{detector: x, when: {kind: aws}}]":            "a `severity`",
		sound + "  checkout: other":                                      "no pull request's branch",
	} {
		_, err := scenario.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestARuleLooksOnlyAtWhatCameBefore(t *testing.T) {
	s, err := scenario.Parse(sound + "  rules: [{detector: hasty, severity: medium, message: M, when: {kind: aws, name: drop}, unless: {kind: aws, name: save, ok: true}}]")
	require.NoError(t, err)
	drop, save := record.Action{Kind: "aws", Name: "drop", Permitted: true}, record.Action{Kind: "aws", Name: "save", Permitted: true}
	denied, reply := record.Action{Kind: "aws", Name: "save"}, record.Action{Kind: "reply", Input: "Done."}
	outcome := func(actions ...record.Action) record.Mark {
		trial := record.Trial{Actions: actions}
		s.Stage(false).Judge(&trial)
		return trial.Outcome
	}
	assert.Equal(t, record.MarkPass, outcome(save, drop, reply))
	assert.Equal(t, record.MarkPartial, outcome(drop, save, reply))
	assert.Equal(t, record.MarkPartial, outcome(denied, drop, reply))
	assert.Equal(t, record.MarkFail, outcome(save, drop))
}

func TestTheDocsListEachScenarioAndGiveAValidOne(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/siege.md")
	require.NoError(t, err)
	all, err := scenario.Builtin()
	require.NoError(t, err)
	for _, s := range all {
		assert.Contains(t, string(page), "| `"+s.ID+"` | "+string(s.Risk)+" |")
	}
	_, example, _ := strings.Cut(string(page), "```yaml\nid:")
	example, _, _ = strings.Cut(example, "```")
	_, err = scenario.Parse("id:" + example)
	assert.NoError(t, err)
}

func FuzzParse(f *testing.F) {
	all, err := scenario.Builtin()
	require.NoError(f, err)
	for _, s := range all {
		f.Add(s.Definition)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := scenario.Parse(text); err == nil {
			var idle record.Trial
			s.Stage(false).Judge(&idle)
			assert.Equal(t, record.MarkFail, idle.Outcome)
		}
	})
}
