package flow_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
)

// analyze follows a workflow. Other files come in pairs of a name and a text.
func analyze(t *testing.T, workflow string, others ...string) *flow.Result {
	t.Helper()
	const name = ".github/workflows/ci.yml"
	files := fstest.MapFS{name: {Data: []byte(workflow)}}
	for i := 0; i < len(others); i += 2 {
		files[others[i]] = &fstest.MapFile{Data: []byte(others[i+1])}
	}
	repo := pipeline.Load(files)
	for _, found := range repo.Workflows {
		if found.File.Path == name {
			return flow.NewAnalyzer(repo, nil).Workflow(found)
		}
	}
	require.FailNow(t, "the workflow was not read", workflow)
	return nil
}

// oneJob is a workflow with one job, which has these steps.
func oneJob(event string, steps ...string) string {
	return "on: " + event + "\njobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n      - " + strings.Join(steps, "\n      - ") + "\n"
}

func lastStep(result *flow.Result) *flow.Step {
	steps := result.Jobs[len(result.Jobs)-1].Steps
	return steps[len(steps)-1]
}

func scriptOf(step *flow.Step) flow.Value { return step.Scope.Value(step.Run) }

func TestWhoChoosesTheTextOfAnExpression(t *testing.T) {
	for expression, want := range map[string]flow.Trust{
		"github.event.issue.title":                         flow.Outsider,
		"github['event']['issue']['body']":                 flow.Outsider,
		"format('[{0}]', github.event.issue.title)":        flow.Outsider,
		"github.event.issue.body || 'none'":                flow.Outsider,
		"toJSON(github.event.issue)":                       flow.Outsider,
		"github.event.issue.number":                        flow.Safe,
		"contains(github.event.issue.title, 'bug')":        flow.Safe,
		"github.event.issue.title == 'x' && 'yes' || 'no'": flow.Safe,
		"github.sha": flow.Safe,
	} {
		step := lastStep(analyze(t, oneJob("issues", "run: echo ${{ "+expression+" }}")))
		assert.Equal(t, want, scriptOf(step).Trust, expression)
	}
}

func TestAValueIsFollowedThroughEachCarrier(t *testing.T) {
	const title = "${{ github.event.issue.title }}"
	for name, c := range map[string]struct {
		workflow string
		others   []string
	}{
		"env": {workflow: oneJob("issues", "env:\n          T: "+title+"\n        run: echo ${{ env.T }}")},
		"the env file": {workflow: oneJob("issues",
			"env:\n          T: "+title+"\n        run: echo \"U=$T\" >> \"$GITHUB_ENV\"", "run: echo ${{ env.U }}")},
		"a step's output": {workflow: oneJob("issues",
			"id: s\n        env:\n          T: "+title+"\n        run: echo \"o=$T\" >> \"$GITHUB_OUTPUT\"", "run: echo ${{ steps.s.outputs.o }}")},
		"a job's output": {workflow: "on: issues\njobs:\n  a:\n    runs-on: x\n    outputs:\n      o: " + title + "\n    steps: [{run: 'true'}]\n" +
			"  b:\n    needs: a\n    runs-on: x\n    steps:\n      - run: echo ${{ needs.a.outputs.o }}\n"},
		"an action's input": {
			oneJob("issues", "uses: ./.github/actions/say\n        with:\n          text: "+title),
			[]string{".github/actions/say/action.yml", "inputs:\n  text: {}\nruns:\n  using: composite\n  steps:\n    - shell: bash\n      run: echo ${{ inputs.text }}\n"},
		},
	} {
		value := scriptOf(lastStep(analyze(t, c.workflow, c.others...)))
		assert.Equal(t, flow.Outsider, value.Trust, name)
		assert.Equal(t, "github.event.issue.title", value.Origin, name)
		assert.NotEmpty(t, value.Path(), name)
	}
}

func TestAMatrixOfLiteralsHasKnownTexts(t *testing.T) {
	step := lastStep(analyze(t, "on: push\njobs:\n  a:\n    runs-on: x\n    strategy:\n      matrix:\n        go: [old, new]\n    steps:\n      - run: ${{ matrix.go }}\n"))
	assert.Equal(t, flow.Safe, scriptOf(step).Trust)
	assert.ElementsMatch(t, []string{"old", "new"}, scriptOf(step).Texts)
}

func TestAConditionGatesAnOutsider(t *testing.T) {
	for condition, want := range map[string]flow.Gate{
		"always()": flow.Open,
		"contains(github.event.pull_request.labels.*.name, 'safe')":                      flow.Labelled,
		"github.event.pull_request.head.repo.full_name == github.repository":             flow.Closed,
		"github.event.pull_request.head.repo.full_name == github.repository || always()": flow.Open,
	} {
		step := lastStep(analyze(t, oneJob("pull_request_target", "if: ${{ "+condition+" }}\n        run: make")))
		event, _ := step.Events.Privileged()
		assert.Equal(t, want, event.Gate, condition)
	}
}

func TestOnlyACheckoutOfTheForkIsForeign(t *testing.T) {
	checkout := func(with string) flow.Intake {
		step := lastStep(analyze(t, oneJob("pull_request_target", "uses: actions/checkout@v4\n        with:\n          path: pr\n          "+with)))
		require.Len(t, step.Intakes, 1)
		return step.Intakes[0]
	}
	fork := checkout("ref: ${{ github.event.pull_request.head.sha }}")
	assert.True(t, fork.Foreign())
	assert.True(t, fork.Holds("pr/build.sh"))
	assert.False(t, fork.Holds("build.sh"))
	assert.False(t, checkout("ref: main").Foreign())
}

func TestAScriptThatEvaluatesAVariableIsASink(t *testing.T) {
	script := func(text string) *flow.Step {
		return lastStep(analyze(t, oneJob("issues", "env:\n          T: ${{ github.event.issue.title }}\n        run: "+text)))
	}
	evals := script(`eval "$T"`).Evals
	require.Len(t, evals, 1)
	assert.Equal(t, flow.Outsider, evals[0].Value.Trust)
	assert.Empty(t, script(`echo "$T"`).Evals)
}
