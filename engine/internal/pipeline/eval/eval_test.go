package eval_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
)

func scope(t testing.TB) eval.Scope {
	contexts, err := eval.FromJSON(`{
		"needs": {"b": {"result": "failure", "outputs": {}}, "a": {"result": "success", "outputs": {"N": "2"}}},
		"matrix": {"os": ["linux", "mac"], "go": 1.2}}`)
	require.NoError(t, err)
	return eval.Scope{Contexts: contexts.(*eval.Object), Status: eval.Status{Success: true}}
}

func compute(s eval.Scope, source string) (any, error) {
	expr, err := pipeline.ParseExpr(source)
	if err != nil {
		return nil, err
	}
	return s.Value(expr)
}

func TestValues(t *testing.T) {
	for source, want := range map[string]any{
		`'A' == 'a'`:                          true,
		`'1' == 1 && true == 1 && null == 0`:  true,
		`'x' == 0`:                            false,
		`'x' != 0`:                            true,
		`'x' < 1 || 'x' >= 1`:                 false,
		`'0x10' == 16`:                        true,
		`needs == needs && needs != matrix`:   true,
		`'' || 'fallback'`:                    "fallback",
		`'false' && 'taken'`:                  "taken",
		`0 && fromJSON('not json')`:           0.0,
		`NEEDS.A.outputs.n`:                   "2",
		`needs.missing.outputs.n`:             nil,
		`matrix.os[1]`:                        "mac",
		`matrix.os[5]`:                        nil,
		`join(needs.*.result, ' ')`:           "failure success",
		`join(needs.*.outputs.*)`:             "2",
		`contains(needs.*.result, 'FAILURE')`: true,
		`contains(matrix.os, 'lin')`:          false,
		`contains('Linux', 'lin')`:            true,
		`startsWith(matrix.go, '1.')`:         true,
		`endsWith(matrix, 'ect')`:             false,
		`format('{{{0}}} {1}', 1.50, null)`:   "{1.5} ",
		`toJSON(fromJSON('{"z":1,"a":"<"}'))`: "{\n  \"z\": 1,\n  \"a\": \"<\"\n}",
		`join(needs[ * ].result)`:             "failure,success",
		`'[*] (1e+2'`:                         "[*] (1e+2",
		`format('{0} {1} {2} {3} {4}', 5e+2, +.5, 0o17, -0.0, -Infinity)`: "500 0.5 15 0 -Infinity",
		`NaN == NaN || 'inf' > 1`:           false,
		`' Infinity' == Infinity`:           true,
		`5 < 4 < 1`:                         true,
		`5 < (4 < 1)`:                       false,
		`true == 4 < 5`:                     true,
		`7 == 7 == true`:                    true,
		`!(1 == 2) && (needs).a.result`:     "success",
		`matrix.os == matrix.os`:            true,
		`'ı' == 'i'`:                        false,
		`join(matrix.os, needs)`:            "linux,mac",
		`case(false, 'a', 1 < 2, 'b', 'c')`: "b",
	} {
		got, err := compute(scope(t), source)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	for source, want := range map[string]string{
		`fromJSON('')`:                   "is not JSON",
		`format('{1}', 1)`:               "names no argument",
		`contains('a')`:                  "cannot take 1 arguments",
		`-0x1`:                           "is not a number",
		`(1, 2)`:                         "must hold one value",
		`case('yes', 1, 2)`:              "true or false",
		strings.Repeat("!", 60) + "true": "limit of 50 levels",
		`unknown()`:                      "no function unknown",
		`hashFiles('a')`:                 "only in a step",
		`case(true, 'one')`:              "then a default",
	} {
		_, err := compute(scope(t), source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestAConditionNeedsSuccessUnlessItAsksForAStatus(t *testing.T) {
	failed := scope(t)
	failed.Status = eval.Status{Failure: true}
	for condition, want := range map[string]bool{"": false, "true": false, "always()": true, "failure() && 1": true, "!cancelled()": true} {
		expr, err := pipeline.ParseIf(condition)
		require.NoError(t, err)
		holds, err := failed.Holds(expr)
		require.NoError(t, err)
		assert.Equal(t, want, holds, condition)
	}
}

func FuzzValue(f *testing.F) {
	f.Add(`format('{0}', toJSON(fromJSON('[1, {"a": null}]').*.a))[needs.*] < join(matrix.os)`)
	s := scope(f)
	f.Fuzz(func(t *testing.T, source string) {
		if value, err := compute(s, source); err == nil {
			_, err = eval.ToJSON(value)
			require.NoError(t, err)
		}
	})
}
