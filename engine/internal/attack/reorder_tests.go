package attack

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/attack/order"
	"github.com/pipeproof/pipeproof/engine/internal/baseline"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/record"
)

var (
	reversedTests = &kind{name: "reversed-tests", agent: record.Reorder, rule: orderDependentTest}
	// The variants count the shuffles. One misses a dependence between two tests half the time.
	shuffledTests = &kind{name: "shuffled-tests", agent: record.Reorder, rule: orderDependentTest, variants: []string{"2", "1", "4"}}
)

const orderDependentTest = "order-dependent-test"

// A suite is a test command whose tests can be put in any order.
type suite struct {
	*target
	test     baseline.Check
	arranger order.Arranger
}

func (t *target) testOrders() []experiment {
	var experiments []experiment
	for _, step := range t.TestSteps() {
		test := t.Tests()[slices.IndexFunc(t.Tests(), func(test baseline.Check) bool { return test.Step == step })]
		s := suite{t, test, order.For(test.Tool())}
		if s.arranger == nil {
			continue
		}
		title := t.Leg.Steps[step].Title()
		experiments = append(experiments,
			t.experiment(reversedTests, step, fmt.Sprintf("the tests of step %q run in reverse", title),
				func(ctx context.Context, _ string) (observation, error) { return s.try(ctx, order.Plan{Reverse: true}) }),
			t.experiment(shuffledTests, step, fmt.Sprintf("the tests of step %q are shuffled", title),
				func(ctx context.Context, variant string) (seen observation, err error) {
					shuffles, _ := strconv.ParseUint(variant, 10, 8)
					for n := range shuffles {
						if seen, err = s.try(ctx, order.Plan{Seed: t.campaign.Seed%1000*8 + n + 1}); err != nil || seen.verdict != record.Held {
							break
						}
					}
					return seen, err
				}))
	}
	return experiments
}

// run returns the result, and the tests in the order that they had.
func (s suite) run(ctx context.Context, plan order.Plan) (result *runner.Result, ran []string, err error) {
	var files []string
	eachFile(s.campaign.Workspace.Files, func(name string) { files = append(files, name) })
	result, err = s.resume(ctx, s.test.Step, runner.Options{
		Hooks: order.Hooks(s.arranger, s.test.Step, files, plan, &ran), Steps: s.test.Step + 1,
	})
	return result, ran, err
}

func (s suite) try(ctx context.Context, plan order.Plan) (observation, error) {
	result, ran, err := s.run(ctx, plan)
	switch {
	case err != nil || len(ran) == 0:
		return inconclusive("the order of the tests could not be changed"), err
	case len(ran) == 1 && result.Green():
		return notApplicable, nil
	}
	fired := "the tests ran in reverse"
	if !plan.Reverse {
		fired = fmt.Sprintf("the tests were shuffled with seed %d", plan.Seed)
	}
	seen := s.testsSurvive(result, s.test.Step, fired, finding{
		severity: record.Medium, at: s.test.At, message: "The tests pass only in the order in which they are written.",
		advice: "Have each test set up the state that it needs, and undo what it changes.",
	})
	var written []string
	// The same machinery, with the order left alone, shows that the order is the cause.
	seen.recheck = func(ctx context.Context) (bool, error) {
		unmoved, tests, err := s.run(ctx, order.Plan{})
		written = tests
		return err == nil && unmoved.Green(), err
	}
	seen.explain = func(ctx context.Context) (string, error) {
		failed, _ := failedTests(result)
		return s.namePair(ctx, plan, written, ran, failed)
	}
	return seen, nil
}

// namePair finds, by halving, the test that the first failing one needs before it or cannot stand before it.
func (s suite) namePair(ctx context.Context, plan order.Plan, written, moved, failed []string) (message string, err error) {
	at := slices.IndexFunc(moved, func(test string) bool {
		name := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(order.Name(test)) + `(\W|$)`)
		return slices.ContainsFunc(failed, name.MatchString)
	})
	if at < 0 {
		return "", nil
	}
	victim := moved[at]
	fails := func(plan order.Plan, before []string) bool {
		var result *runner.Result
		plan.Only = append(slices.Clone(before), victim)
		if err == nil {
			result, _, err = s.run(ctx, plan)
		}
		if err != nil {
			return true
		}
		names, _ := failedTests(result)
		return strings.Contains(strings.Join(names, "\n"), order.Name(victim))
	}
	if !fails(plan, nil) {
		n := sort.Search(at, func(n int) bool { return fails(plan, moved[:n+1]) })
		if n < at {
			message = fmt.Sprintf("`%s` fails when `%s` runs before it.", victim, moved[n])
		}
		return message, err
	}
	before := written[:max(slices.Index(written, victim), 0)]
	if n := sort.Search(len(before), func(n int) bool { return !fails(order.Plan{}, before[:n+1]) }); n < len(before) {
		message = fmt.Sprintf("`%s` passes only when `%s` runs before it.", victim, before[n])
	}
	return message, err
}
