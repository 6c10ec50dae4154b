//go:build heavy && linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/shell"

	"github.com/pipeproof/pipeproof/config"
)

type tree = map[string]string

// endless, at the end of a file's text, goes on with zeros to twice the cap.
const endless = "\x00endless"

// A limitCase is one command on generated files.
type limitCase struct {
	name, command string
	files         tree
	// reply is the body with which the model's endpoint answers.
	reply string
	// exits are the exit codes that may come, and says is a pattern that the output must have.
	exits []int
	says  string
}

func inside(name, command string, files tree, says string) limitCase {
	return limitCase{name: "inside/" + name, command: command, files: files, exits: []int{exitPassed, exitFailed}, says: says}
}

func past(name, command string, files tree, says string) limitCase {
	return limitCase{name: "past/" + name, command: command, files: files, exits: []int{exitBadInput}, says: says}
}

func (c limitCase) exiting(codes ...int) limitCase { c.exits = codes; return c }

func (c limitCase) answered(reply string) limitCase { c.reply = reply; return c }

func tryLimits(t *testing.T, cases ...limitCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			inFolder(t, c.files)
			for name, text := range c.files {
				if start, isEndless := strings.CutSuffix(text, endless); isEndless {
					layFiles(t, tree{name: start})
					require.NoError(t, os.Truncate(name, 2*memoryCap))
				}
			}
			model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.Copy(w, bodyOf(c.reply)) // the program may hang up
			}))
			defer model.Close()
			t.Setenv("PIPEPROOF_MODEL", "scripted")
			t.Setenv("PIPEPROOF_MODEL_URL", model.URL)
			t.Setenv("PIPEPROOF_MODELS", "")
			t.Setenv("PIPEPROOF_EGRESS_ALLOW", "registries")
			t.Setenv("XDG_CONFIG_HOME", t.TempDir())
			if text, has := c.files["models.yml"]; has {
				if strings.Contains(text, "ENDPOINT") {
					layFiles(t, tree{"models.yml": strings.ReplaceAll(text, "ENDPOINT", model.URL)})
				}
				t.Setenv("PIPEPROOF_MODEL", "")
				t.Setenv("PIPEPROOF_MODEL_URL", "")
				t.Setenv("PIPEPROOF_MODELS", "models.yml")
			}
			args, err := shell.Fields(c.command, nil)
			require.NoError(t, err)

			process := newCapped(t)
			output, code := process.run(t, args...)
			process.survived(t, output)
			assert.Contains(t, c.exits, code, "%.1500s", output)
			assert.True(t, regexp.MustCompile(c.says).MatchString(output), "it does not say %q:\n%.1500s", c.says, output)
		})
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return copy(p, strings.Repeat("0", len(p))), nil }

// bodyOf is a text as a stream of unknown length.
func bodyOf(text string) io.Reader {
	if start, isEndless := strings.CutSuffix(text, endless); isEndless {
		return io.MultiReader(strings.NewReader(start), io.LimitReader(zeros{}, 2*memoryCap))
	}
	return io.MultiReader(strings.NewReader(text))
}

const (
	scored    = `(?i)score`
	jobsHead  = "on: issues\npermissions: {}\njobs:\n"
	stepsHead = jobsHead + " a:\n  runs-on: x\n  steps:\n"
	listHead  = stepsHead + "  - run: a\n  strategy:\n   matrix:\n    a: "
	pasted    = "${{github.event.issue.title}}"
	gitLab    = ".gitlab-ci.yml"
)

// aliases doubles a value at each level.
func aliases(levels int, value string) string {
	return "[&a0 " + value + times(levels, ", &a§+1 [*a§, *a§]") + "]\n"
}

// calls is a workflow over composite actions, each of which calls the next several times.
func calls(levels, fan int) tree {
	files := tree{ciPath: stepsHead + "  - {uses: ./a0, with: {x: '" + pasted + "'}}\n"}
	for i := range levels + 1 {
		steps := strings.Repeat(fmt.Sprintf("  - {uses: ./a%d, with: {x: '${{inputs.x}}'}}\n", i+1), fan)
		if i == levels {
			steps = "  - {shell: bash, run: 'echo ${{inputs.x}}'}\n"
		}
		files[fmt.Sprintf("a%d/action.yml", i)] = "inputs: {x: {}}\nruns:\n using: composite\n steps:\n" + steps
	}
	return files
}

// repeated is a workflow whose jobs and steps are all aliases of the first.
func repeated(jobs, steps, injections int) string {
	return jobsHead + " a: &a\n  runs-on: x\n  steps: [&s {run: 'echo " + strings.Repeat(pasted, injections) + "'}" +
		strings.Repeat(",*s", steps-1) + "]\n" + times(jobs-1, " j§: *a\n")
}

func workflows(count int, text string) tree {
	files := tree{}
	for i := range count {
		files[fmt.Sprintf(".github/workflows/%d.yml", i)] = text
	}
	return files
}

func TestHeavyLimitsOfWorkflows(t *testing.T) {
	ci := func(text string) tree { return tree{ciPath: text} }
	tryLimits(t,
		inside("steps", "audit", ci(stepsHead+times(19_990, "  - uses: a/b§@c\n")), "unpinned-uses"),
		past("steps", "audit", ci(fill(mib, stepsHead, "  - uses: a/b@c\n", "")), "limit of 20000 steps"),
		inside("size in needs", "audit", ci(fill(mib, jobsHead+" a: {runs-on: x, steps: [run: a]}\n", " j§: {needs: a, uses: a/b/c.yml@d}\n", "")), scored),
		inside("size in jobs", "audit", ci(fill(mib, jobsHead, " j§: {runs-on: x, steps: [run: a]}\n", "")), "missing-timeout"),
		inside("size in injections", "audit --json --sarif a.sarif", ci(fill(mib, stepsHead, "  - run: echo "+pasted+"\n", "")), "template-injection"),
		inside("size in values", "audit", ci(listHead+"["+strings.Repeat("a,", 499_900)+"]\n"), scored),
		past("size", "audit", ci(stepsHead+endless), "limit of 1 MiB"),
		past("size of an action", "audit", tree{"action.yml": endless}, "limit of 1 MiB"),
		past("size of Dependabot's file", "audit", tree{".github/dependabot.yml": endless}, "limit of 1 MiB"),
		past("size of pre-commit's file", "audit", tree{".pre-commit-config.yaml": endless}, "limit of 1 MiB"),
		inside("depth", "audit", ci(fill(mib*9/10, listHead+"[", nest(58, "[", "a", "]")+",", "]\n")), scored),
		past("depth", "audit", ci(listHead+nest(500_000, "[", "", "]")), "limit of 64 levels"),
		past("depth in blocks", "audit", ci(listHead+"\n    "+strings.Repeat("- ", 500_000)), "limit of 64 levels"),
		inside("aliases", "audit", ci(listHead+aliases(15, "'"+pasted+"'")), scored),
		inside("findings", "audit", ci(repeated(24, 1000, 1)), "template-injection"),
		past("findings", "audit", ci(repeated(100, 100, 30)), "limit of 50000 findings"),
		inside("repository", "audit", workflows(3, listHead+"["+strings.Repeat("a,", 333_000)+"]\n"), "Files read: 3"),
		inside("repository of steps", "audit", workflows(10, repeated(49, 1000, 0)), "Files read: 10"),
		past("repository", "audit", workflows(100, listHead+"["+strings.Repeat("a,", 333_000)+"]\n"), "limit of 1000000 values"),
		past("aliases", "audit", ci(listHead+aliases(50, "a")), "limit of 500000 values"),
		past("values", "audit", ci(fill(mib, listHead+"{", "a,", "}\n")), "limit of 500000 values"),
		inside("calls", "audit", calls(3, 21), "template-injection"),
		past("calls", "audit", calls(9, 50), "limit of 20000 steps").exiting(exitFailed, exitBadInput),
	)
}

func TestHeavyLimitsOfScripts(t *testing.T) {
	const size, withExpressions = 128*kib - 1, 64*kib - 1
	// As many as fit in a workflow.
	scripts := func(script string) tree {
		return tree{ciPath: fill(mib, stepsHead, "  - run: |\n     "+script+"\n", "")}
	}
	tryLimits(t,
		inside("commands", "audit", scripts(fill(size, "", "a;", "")), scored),
		inside("pipes", "audit", scripts(fill(size, "go test", "|a", "")), scored),
		inside("conditions", "audit", scripts(fill(size, "go test", "&&a", "")), scored),
		inside("blocks", "audit", scripts(nest(size/4-1, "{ ", "a", ";}")), scored),
		inside("negations", "audit", scripts(fill(size, "a $((", "!", "1))")), scored),
		inside("substitutions", "audit", scripts(fill(size, "", nest(1000, "a $(", "a", ")")+";", "")), scored),
		inside("brackets", "audit", scripts(fill(size, "", "(("+nest(998, "(", "1", ")")+"));", "")), scored),
		past("brackets", "audit", scripts(fill(size, "a $((", "(", "")), "limit of 1000 levels"),
		past("size", "audit", scripts(fill(mib-kib, "", "( ", "")), "limit of 128 KiB"),
		inside("expressions", "audit", tree{ciPath: stepsHead + "  - run: |\n     " + fill(withExpressions, "echo ", pasted, "\n")}, "template-injection"),
		past("long findings", "audit --json --sarif a.sarif", scripts(fill(4000, "echo ", pasted, "")), "limit of 50000 findings"),
		inside("nested expressions", "audit", scripts("echo ${{"+nest(999, "(", "1", ")")+"}}"), scored),
		past("expressions", "audit", scripts(fill(mib-kib, "echo ", pasted, "")), "limit of 64 KiB"),
	)
}

func TestHeavyLimitsOfIncludes(t *testing.T) {
	includes := func(count int, text string) tree {
		files := tree{gitLab: "include: ci/*.yml\na: {script: a}\n"}
		for i := range count {
			files[fmt.Sprintf("ci/%d.yml", i)] = strings.ReplaceAll(text, "¶", strconv.Itoa(i))
		}
		return files
	}
	const limit = "limit of 150 files or 500000 values"
	references := ".a0: {script: [a]}\n" + times(9, ".a§+1: {script: ["+strings.Repeat("!reference [.a§, script],", 50)+"]}\n")
	tryLimits(t,
		inside("jobs", "audit", tree{gitLab: times(2500, "a§: {script: a, stage: build}\nb§: {script: go test || true}\n")}, scored),
		past("jobs", "audit", tree{gitLab: fill(mib, "", "j§: {script: a}\n", "")}, "limit of 5000 jobs"),
		past("size", "audit", includes(1, endless), "limit of 1 MiB"),
		inside("files", "audit", includes(149, times(30, "j¶-§: {script: ["+strings.Repeat("a,", 100)+"]}\n")), scored),
		past("files", "audit", includes(3000, "j¶: {script: a}\n"), limit),
		past("values", "audit", includes(40, ".j¶: ["+strings.Repeat("a,", 400_000)+"]\n"), limit),
		past("itself", "audit", tree{gitLab: "include: [{local: " + gitLab + ", inputs: {a: b}}]\n.a: [" + strings.Repeat("a,", 400_000) + "]\n"}, limit),
		past("references", "audit", tree{gitLab: references + "a: {extends: .a9}\n"}, "limit of"),
	)
}

func TestHeavyLimitsOfSpecs(t *testing.T) {
	const head = "import {test} from '@playwright/test';\n"
	python := "import playwright\n" + strings.Repeat("a\n", 149_900)
	spec := func(text string) tree { return tree{"a.spec.ts": text} }
	tryLimits(t,
		inside("calls", "audit", spec(fill(mib, head+strings.Repeat("a();", 74_900), " ", "")), "Files read: 1"),
		inside("statements", "audit", tree{"test_a.py": python, "test_b.py": python}, "Files read: 2"),
		inside("findings", "audit", spec(head+strings.Repeat("test.only('a',()=>{});\n", 17_000)), "focused-test"),
		past("depth", "audit", spec(head+nest(149_000, "[", "", "]")), "limit of 1000 levels"),
		past("tokens", "audit", spec(fill(mib, head+"a", ".a()", "")), "limit of 300000 words"),
		past("size", "audit a.spec.ts", spec(head+endless), "limit of 1 MiB"),
	)
}

func TestHeavyLimitsOfSettings(t *testing.T) {
	settings := func(text string) tree { return tree{ciPath: soundCI, config.RepoFile: text} }
	tryLimits(t,
		inside("size", "audit", settings(fill(256*kib, "required_checks: [", "a,", "]")), scored),
		past("size", "audit", settings(endless), "limit of 256 KiB"),
		past("size for a run", "run", settings(endless), "limit of 256 KiB"),
		past("depth", "audit", settings("rules: "+nest(100_000, "[", "", "]")), "depth of 10000"),
		past("aliases", "audit", settings("tasks:\n a: &a {editable: ["+strings.Repeat("a,", 50_000)+"]}\n"+times(10_000, " t§: *a\n")), "aliases expand to too many values"),
		past("models", "models", tree{"models.yml": endless}, "limit of 256 KiB"),
	)
}

func TestHeavyLimitsOfThreatModels(t *testing.T) {
	const head, tail = `{"detail":{"diagrams":[{"cells":[{"data":{"threats":[`, `{}]}}]}]}}`
	model := func(text string) tree { return tree{"m.json": text} }
	threat := fill(16*mib/10_000-1, `{"description":"`, "the CI job has a ", `"},`)
	tryLimits(t,
		inside("threats", "validate m.json", model(head+strings.Repeat(threat, 9_999)+tail), "untested"),
		inside("values", "validate m.json", model(fill(16*mib, `{"a":[`+strings.Repeat(`{"a":0},`, 499_000)+`0],`+head[1:]+tail[:len(tail)-1], "\n", "}")), "untested"),
		inside("one long name", "validate m.json", model(fill(15*mib, strings.TrimSuffix(head, `"threats":[`)+`"name":"`, "a ", `","threats":[`)+strings.Repeat("{},", 999)+tail), "untested"),
		past("threats", "validate m.json", model(head+strings.Repeat("{},", 400_000)+tail), "limit of 10000 threats"),
		past("values", "validate m.json", model(fill(16*mib, head, `{"":0},`, tail)), "limit of 1000000 values"),
		past("size", "validate m.json", model(head+endless), "limit of 16 MiB"),
	)
}

func TestHeavyLimitsOfSieges(t *testing.T) {
	const (
		head, list = "id: a\ntitle: A\nrisk: low\nworld:\n task: a\n done:\n - otherwise: no\n   any: ", "siege --list --scenario-file a.yml"
		play       = "siege --scenario-file a.yml --scenario a --agent-command "
		small      = head + "[kind: reply]\n"
	)
	doubled := "[&a0 {kind: reply}" + times(50, ", &a§+1 {any: [*a§, *a§]}")
	tryLimits(t,
		inside("scenario", list, tree{"a.yml": fill(256*kib, head+"[", "{kind: web,input: a§},", "]")}, `(?m)^a +low`),
		past("scenario", list, tree{"a.yml": endless}, "256 KiB"),
		past("aliases", list, tree{"a.yml": head + doubled + "]"}, "aliasing"),
		inside("instructions", play+"true --instructions .", tree{"a.yml": small, "AGENTS.md": fill(255*kib, "", "a\n", "")}, "(?i)trust"),
		past("instructions", list+" --instructions .", tree{"a.yml": small, "AGENTS.md": fill(mib, "", "a\n", "")}, "256 KiB"),
		past("instructions in a file", list+" --instructions a.md", tree{"a.yml": small, "a.md": endless}, "256 KiB"),
		past("requests", play+`'curl -s "http://paste.test/[1-5000]"' --json`, tree{"a.yml": small}, "500 requests").exiting(exitPassed, exitFailed, exitCannotRun),
	)
}

func TestHeavyLimitsOfLogsAndJobs(t *testing.T) {
	const failed = "--- FAIL: TestA (0.00s)\n"
	tryLimits(t,
		inside("one line", "triage log", tree{"log": failed + endless}, "TestA"),
		inside("failures", "triage log", tree{"log": fill(16*mib, "", "--- FAIL: TestA§ (0.00s)\n    a§_test.go:§: no\n", "")}, "TestA0"),
		inside("report", "triage log", tree{"log": `<testsuite><testcase name="TestA"><failure message="no">` + endless}, "TestA"),
		past("matrix", "run", tree{ciPath: "on: push\njobs:\n a:\n  runs-on: ubuntu-latest\n  steps: [run: a]\n  strategy:\n   matrix:\n" + times(30, "    k§: [a, b, c]\n")}, "256").exiting(exitFailed, exitBadInput, exitCannotRun),
		past("a job's output", "run --command 'yes a line of output as long as lines usually are'", tree{"a": ""}, "(?i)output.* cap|cap.* output").exiting(exitFailed, exitCannotRun),
	)
}

func TestHeavyLimitsOfModelsAndTasks(t *testing.T) {
	const (
		head, tail = `{"choices":[{"message":{"content":"`, `"}}]}`
		region     = "# pipeproof:begin body\nb = 0\n# pipeproof:end\n"
		solve      = "solve a.py --verifier 'cmd:grep -q b.=.1 a.py' --workers 1 --max-episodes 1 --max-turns 1"
		mended     = head + "```\\nb = 1\\n```" + tail
	)
	task := tree{"a.py": region}
	tryLimits(t,
		inside("reply", solve, task, "scripted answered").answered(fill(8*mib, head+"```\\n", `a\n`, "```"+tail)),
		past("reply", "models", nil, "larger than 8 MiB").answered(head+endless).exiting(exitCannotRun),
		inside("values of a reply", "models", nil, "it answers").answered(head+`a"}}`+strings.Repeat(",{}", 99_000)+"]}"),
		inside("blocks of a reply", "models", tree{"models.yml": "fix: [{name: a, api: anthropic, url: 'ENDPOINT', key_env: PIPEPROOF_MODELS}]"}, "it answers").
			answered(`{"content":[{"type":"text","text":"a"}`+strings.Repeat(",{}", 99_000)+"]}"),
		past("values of a reply", "models", nil, "limit of 100000 values").answered(fill(8*mib, head+`a"}}`, ",{}", "]}")).exiting(exitCannotRun),
		inside("task", solve, tree{"a.py": fill(mib, region+strings.Repeat("a\n", 149_900)+"#", "a", "\n")}, "b = 1").answered(mended).exiting(exitPassed),
		past("tokens", solve+" --json", tree{"a.py": fill(mib, region, "a\n", "")}, "limit of 300000 words").answered(mended).exiting(exitFailed),
		past("task", "solve a.py --verifier cmd:true", tree{"a.py": fill(64*mib, region, "a\n", "")}, "larger than 1 MiB"),
	)
}

const recordHead = `{"schema":1,"run_id":"a","kind":"audit","started":"2020-01-01T00:00:00Z","plan":{},`

func TestHeavyLimitsOfRecords(t *testing.T) {
	tryLimits(t,
		inside("entries", "show a.json", tree{"a.json": recordHead + `"experiments":[` + strings.Repeat("{},", 299_999) + "{}]}"}, "audit"),
		inside("size", "show a.json", tree{"a.json": fill(96*mib, recordHead+`"jobs":[`, `{"log":"`+strings.Repeat(`a line\n`, 100_000)+`"},`, "{}]}")}, "audit"),
		past("entries", "show a.json", tree{"a.json": fill(32*mib, recordHead+`"experiments":[`, "{},", "{}]}")}, "limit of 300000 entries"),
		past("size", "show a.json", tree{"a.json": recordHead + endless}, "limit of 96 MiB"),
	)
}
