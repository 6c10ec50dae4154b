package task

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryDeclaredKindHasARow(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "kinds.go", nil, 0)
	require.NoError(t, err)
	var declared []Kind
	for node := range ast.Preorder(file) {
		constant, isValue := node.(*ast.ValueSpec)
		if !isValue {
			continue
		}
		if typeName, isNamed := constant.Type.(*ast.Ident); isNamed && typeName.Name == "Kind" {
			name, err := strconv.Unquote(constant.Values[0].(*ast.BasicLit).Value)
			require.NoError(t, err)
			declared = append(declared, Kind(name))
		}
	}
	assert.ElementsMatch(t, declared, Kinds())
	assert.Equal(t, len(declared), reflect.TypeFor[Worker]().NumMethod(), "each kind has one method of Worker")
}

func TestEveryRowIsComplete(t *testing.T) {
	assertComplete := func(kind Kind, row any) {
		for field, value := range reflect.ValueOf(row).Fields() {
			if field.Tag.Get("trait") != "optional" {
				assert.False(t, value.IsZero(), "%s lacks %s", kind, field.Name)
			}
		}
	}
	for kind, traits := range kinds {
		assertComplete(kind, traits)
		for _, check := range traits.Checks {
			assertComplete(kind, check)
			assert.Equal(t, check.RunningTitle, CheckOf(check.Kind).RunningTitle, "two kinds have the check %s", check.Kind)
		}
		work := runtime.FuncForPC(reflect.ValueOf(traits.Work).Pointer()).Name()
		assert.True(t, strings.HasSuffix(strings.ToLower(work), "."+string(kind)), "%s does the work of %s", kind, work)
		first := traits.Checks[0]
		if first.Patch != nil || traits.DescribeFix != nil {
			assert.NotNil(t, first.Patch, "%s makes patches", kind)
			assert.NotNil(t, first.HasResult, "%s makes patches", kind)
			assert.NotNil(t, traits.DescribeFix, "%s makes patches", kind)
		}
	}
}

func TestOnlyTheNewestOfLikeTasksIsKept(t *testing.T) {
	repair := func(id int64, workflow string) *Task {
		return &Task{ID: id, Kind: Repair, Event: WorkflowRun, Subject: Subject{Pull: 1, Failure: &Run{Workflow: workflow}}}
	}
	solve := func(id int64, name string) *Task {
		return &Task{ID: id, Kind: Solve, Event: IssueComment, Subject: Subject{Pull: 1, Command: &Command{Task: name}}}
	}
	var kept []int64
	for _, task := range WithoutRepeats([]*Task{repair(6, "a.yml"), repair(5, "b.yml"), repair(4, "a.yml"), solve(3, "x"), solve(2, "y"), solve(1, "x")}) {
		kept = append(kept, task.ID)
	}
	assert.Equal(t, []int64{6, 5, 3, 2}, kept)
}

func TestWhichRunFollowsAFailure(t *testing.T) {
	red := Run{RunID: 5, Attempt: 2, Workflow: "ci.yml", Event: Push, HeadRepoID: 1}
	for name, c := range map[string]struct {
		change func(*Run)
		want   bool
	}{
		"a later run":      {func(r *Run) { r.RunID, r.Attempt = 6, 1 }, true},
		"a later attempt":  {func(r *Run) { r.Attempt = 3 }, true},
		"the same attempt": {func(*Run) {}, false},
		"an earlier run":   {func(r *Run) { r.RunID, r.Attempt = 4, 9 }, false},
		"another workflow": {func(r *Run) { r.RunID, r.Workflow = 6, "docs.yml" }, false},
		"another event":    {func(r *Run) { r.RunID, r.Event = 6, PullRequest }, false},
		"a fork's":         {func(r *Run) { r.RunID, r.HeadRepoID = 6, 2 }, false},
	} {
		green := red
		c.change(&green)
		assert.Equal(t, c.want, green.Follows(red), name)
	}
}
