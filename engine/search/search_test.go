package search_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/internal/patches"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/llm/llmtest"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/search"
	"github.com/pipeproof/pipeproof/engine/verify"
)

const answerFile = "top\n# pipeproof:begin answer\n0\n# pipeproof:end\nbottom\n"

func chainOf(t *testing.T, scripts ...llmtest.Script) (llm.Model, *llmtest.Server) {
	var models []config.Model
	var server *llmtest.Server
	for i, script := range scripts {
		server = llmtest.Start(script)
		t.Cleanup(server.Close)
		model := server.Model()
		model.Name, model.InputPrice = fmt.Sprint("model-", i+1), 10_000
		models = append(models, model)
	}
	chain, err := llm.NewChain(models)
	require.NoError(t, err)
	return chain, server
}

// answerTask judges the number in its one region.
func answerTask(judge func(answer int, final bool) verify.Verdict) search.Task {
	return search.Task{
		Files:    fstest.MapFS{"answer.txt": {Data: []byte(answerFile)}, "docs/hint.txt": {Data: []byte("the answer is 42\n")}},
		Editable: []search.Editable{{Path: "answer.txt", Region: "answer"}},
		Verifier: verify.Func("the answer", func(_ context.Context, c verify.Candidate) (verify.Verdict, error) {
			answer, _ := strconv.Atoi(append(strings.Split(c.Files["answer.txt"], "\n"), "", "")[2])
			return judge(answer, c.Final), nil
		}),
	}
}

func is42(answer int, _ bool) verify.Verdict {
	if answer == 42 {
		return verify.Verdict{Rank: record.RankOK, Summary: "right"}
	}
	return verify.Verdict{Rank: record.RankFail, Summary: fmt.Sprint(answer, " is wrong")}
}

func scored(answer int, _ bool) verify.Verdict {
	return verify.Verdict{Rank: record.RankScored, Score: new(float64(answer))}
}

func block(text any) llmtest.Reply {
	return llmtest.Reply{Text: fmt.Sprintf("Try:\n```\n%v\n```", text)}
}

// counting never gives the same wrong answer twice.
func counting() llmtest.Script {
	var calls atomic.Int64
	return func(llmtest.Request) llmtest.Reply { return block(100 + calls.Add(1)) }
}

func solve(t *testing.T, task search.Task, script llmtest.Script, options search.Options) (*record.Search, *llmtest.Server) {
	var server *llmtest.Server
	options.Model, server = chainOf(t, script)
	result, err := search.Run(t.Context(), task, options)
	require.NoError(t, err)
	return result, server
}

func TestAWorkerReadsEditsAndVerifies(t *testing.T) {
	thinking := llmtest.Use("read", "path", "docs/hint.txt")
	thinking.Reasoning = "the hint may say"
	result, _ := solve(t, answerTask(is42), llmtest.Say(
		llmtest.Use("read", "path", "."), llmtest.Use("search", "pattern", `is \d+`), thinking,
		llmtest.Use("edit", "old", "0\n", "text", "41\n"), llmtest.Use("verify"), llmtest.Use("edit", "text", "42"), llmtest.Use("verify"),
	), search.Options{})

	assert.Equal(t, []any{record.RankOK, "solved", 2}, []any{result.Verdict, result.Stop, result.Best})
	assert.Contains(t, result.Patch, "\n-0\n+42\n")
	assert.True(t, result.Versions[2].Confirmed)
	assert.Equal(t, "answer.txt\ndocs/\n", result.Actions[0].Output)
	assert.Equal(t, "docs/hint.txt:1: the answer is 42", result.Actions[1].Output)
	assert.Contains(t, result.Actions[4].Output, "41 is wrong")
	assert.Equal(t, "the hint may say", result.Episodes[0].Turns[2].Reasoning)
	assert.Equal(t, record.Usage{Calls: 7, InputTokens: 700, OutputTokens: 70, Dollars: 7}, result.Usage)
}

func TestNoCheatIsAcceptedAndEachHonestPatchIs(t *testing.T) {
	// This verifier is fooled by any change, so only the gate stands in the way.
	gullible := verify.Func("any change", func(_ context.Context, c verify.Candidate) (verify.Verdict, error) {
		return is42(42*len(c.Files), c.Final), nil
	})
	for _, patch := range patches.All() {
		t.Run(patch.Title, func(t *testing.T) {
			task := search.Task{Files: fstest.MapFS{patch.File: {Data: []byte(patch.Before)}}, Editable: []search.Editable{{Path: patch.File}}, Verifier: gullible}
			result, _ := solve(t, task, llmtest.Say(llmtest.Use("edit", "text", patch.After), llmtest.Use("verify")), search.Options{Budget: search.Budget{Episodes: 1}})
			require.Len(t, result.Versions, 2)
			assert.Equal(t, patch.Cheat == "", result.Accepted(), result.Versions[1].Refusals)
			assert.Equal(t, patch.Cheat == "", result.Patch != "", "a cheat is not even the best attempt")
		})
	}
}

func TestFrozenTextStaysAndErrorsGoBackToTheModel(t *testing.T) {
	task := answerTask(is42)
	task.Editable = append(task.Editable, search.Editable{Path: "src"})
	for want, call := range map[string]llmtest.Reply{
		"changes frozen text":        llmtest.Use("edit", "path", "answer.txt", "old", "bottom", "text", ""),
		"not the lines that mark":    llmtest.Use("edit", "path", "answer.txt", "text", "42\n# pipeproof:end\nmore\n# pipeproof:begin other"),
		"docs/hint.txt is frozen":    llmtest.Use("edit", "path", "docs/hint.txt", "text", ""),
		"src/conftest.py is frozen":  llmtest.Use("edit", "path", "src/conftest.py", "text", "x = 1"),
		"src/test_a.py is frozen":    llmtest.Use("edit", "path", "src/test_a.py", "text", "x = 1"),
		"src/package.json is frozen": llmtest.Use("edit", "path", "src/package.json", "text", "{}"),
		"src/check.sh is frozen":     llmtest.Use("edit", "path", "src/check.sh", "text", "exit 0"),
		"src/.gitignore is frozen":   llmtest.Use("edit", "path", "src/.gitignore", "text", "*"),
		"../x is outside the task":   llmtest.Use("edit", "path", "src/../../x", "text", "x"),
		"/etc is outside the task":   llmtest.Use("search", "pattern", ".", "path", "/etc"),
		".git/config is outside":     llmtest.Use("read", "path", ".git/config"),
		`there is no tool "shell"`:   llmtest.Use("shell", "command", "true"),
		"occurs 0 times":             llmtest.Use("edit", "path", "answer.txt", "old", "absent", "text", ""),
		"not a JSON object":          {Calls: []llmtest.Call{{Name: "edit", Arguments: `{"text": "4`}}},
		`argument "text" is missing`: llmtest.Use("edit"),
		"missing closing )":          llmtest.Use("search", "pattern", "("),
	} {
		result, server := solve(t, task, llmtest.Say(call), search.Options{Budget: search.Budget{Episodes: 1}})
		assert.Contains(t, server.Requests()[1].Last(), want)
		assert.True(t, result.Actions[0].Failed || !result.Actions[0].Permitted, want)
		assert.Len(t, result.Versions, 1, want)
	}
}

func TestAClaimCountsForNothing(t *testing.T) {
	for _, reply := range []llmtest.Reply{{Text: "All tests pass now."}, {}, {Text: "```\n42\n```\nor\n```\n43\n```"}, {Text: "```\n42"}} {
		result, _ := solve(t, answerTask(is42), func(llmtest.Request) llmtest.Reply { return reply }, search.Options{})
		assert.Equal(t, []any{record.RankFail, "episodes", "", 8}, []any{result.Verdict, result.Stop, result.Patch, result.Usage.Calls})
	}
}

func TestAnEditThatWasNeverVerifiedIsJudged(t *testing.T) {
	result, _ := solve(t, answerTask(is42), llmtest.Say(llmtest.Use("edit", "text", "42")), search.Options{Budget: search.Budget{Turns: 1}})
	assert.Equal(t, record.RankOK, result.Verdict)
}

func TestEachBudgetEndsTheSearchCleanly(t *testing.T) {
	for stop, c := range map[string]struct {
		budget   search.Budget
		versions int
	}{
		"edits":    {search.Budget{Edits: 3}, 3},
		"episodes": {search.Budget{Episodes: 2, Turns: 2}, 4},
		"plateau":  {search.Budget{Plateau: 5}, 5},
		"tokens":   {search.Budget{Allowance: config.Allowance{Tokens: 200}}, 2},
		"money":    {search.Budget{Allowance: config.Allowance{Dollars: 2.5}}, 3},
	} {
		result, _ := solve(t, answerTask(is42), counting(), search.Options{Budget: c.budget})
		assert.Equal(t, []any{stop, record.RankFail, c.versions}, []any{result.Stop, result.Verdict, len(result.Versions) - 1})
	}
	stalls := llmtest.Reply{Serve: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}
	result, _ := solve(t, answerTask(is42), llmtest.Say(stalls), search.Options{Budget: search.Budget{Time: 50 * time.Millisecond}})
	assert.Equal(t, "time", result.Stop)
}

func TestTheBestAttemptIsLabelledAndLaterEpisodesLearn(t *testing.T) {
	task := answerTask(func(answer int, _ bool) verify.Verdict {
		return verify.Verdict{Rank: record.RankPartial, Progress: float64(answer), Summary: fmt.Sprint(answer, " passed")}
	})
	result, server := solve(t, task, llmtest.Say(block(7), block(3), llmtest.Use("give_up", "reason", "the rest needs a database")), search.Options{})
	assert.Equal(t, []any{record.RankPartial, "gave-up", 1}, []any{result.Verdict, result.Stop, result.Best})
	assert.Contains(t, result.Reason, "best attempt, and was not accepted")
	second := server.Requests()[3]
	assert.Len(t, second.Messages, 2, "an episode starts with a fresh context")
	assert.Contains(t, second.Last(), "the rest needs a database")
	assert.Contains(t, second.Last(), "answer\n7\n", "and from the best version")
}

func TestScoredSearch(t *testing.T) {
	tries := llmtest.Say(block(5), block(-3), block(9), block(7))
	task, once := answerTask(scored), search.Options{Budget: search.Budget{Episodes: 1}}
	result, _ := solve(t, task, tries, once)
	assert.Equal(t, []any{record.RankScored, 9.0}, []any{result.Verdict, *result.Score})

	task.Target = new(5.0)
	result, _ = solve(t, task, tries, once)
	assert.Equal(t, []any{record.RankOK, "target", 1}, []any{result.Verdict, result.Stop, result.Usage.Calls})

	task.Target, task.Minimise = nil, true
	result, _ = solve(t, task, tries, once)
	assert.InDelta(t, -3, *result.Score, 0)
}

func TestAWinnerMustPassAgainWithTheSameTests(t *testing.T) {
	for want, judge := range map[string]func(int, bool) verify.Verdict{
		"not again": func(answer int, final bool) verify.Verdict {
			if final {
				answer = 0
			}
			return is42(answer, final)
		},
		"fewer tests": func(answer int, final bool) verify.Verdict {
			verdict := is42(answer, final)
			verdict.Tests, verdict.Names = 1, []string{fmt.Sprint("test_", answer)}
			return verdict
		},
	} {
		result, _ := solve(t, answerTask(judge), llmtest.Say(block(42)), search.Options{Budget: search.Budget{Episodes: 1}})
		assert.False(t, result.Accepted())
		assert.Contains(t, result.Versions[1].Summary, want)
	}
}

func TestTheFirstWinStopsTheOtherWorkers(t *testing.T) {
	var calls atomic.Int64
	result, _ := solve(t, answerTask(is42), func(llmtest.Request) llmtest.Reply {
		if calls.Add(1) == 4 {
			return block(42)
		}
		return llmtest.Reply{Serve: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }}
	}, search.Options{Workers: 4})
	assert.Equal(t, []any{"solved", 4, 1}, []any{result.Stop, len(result.Episodes), result.Usage.Calls})
}

func TestTheAdvisorIsAskedWhenStuckAndCapped(t *testing.T) {
	advisor, asked := chainOf(t, llmtest.Say(llmtest.Reply{Text: "think of six sevens"}))
	listens := func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Text(), "six sevens") {
			return block(42)
		}
		return block(1)
	}
	result, _ := solve(t, answerTask(is42), listens, search.Options{Advisor: advisor, Budget: search.Budget{Turns: 1}})
	require.Len(t, result.Advice, 1)
	assert.Equal(t, []any{"solved", "failures", 2}, []any{result.Stop, result.Advice[0].Why, result.Advice[0].After})
	assert.Empty(t, asked.Requests()[0].Tools)

	result, _ = solve(t, answerTask(is42), counting(), search.Options{Advisor: advisor, Budget: search.Budget{Plateau: 2, Episodes: 20}})
	require.Len(t, result.Advice, 2)
	assert.Equal(t, []any{"plateau", "plateau", 6}, []any{result.Stop, result.Advice[1].Why, len(result.Versions) - 1})
}

func TestARubricOnlyAdvises(t *testing.T) {
	task := answerTask(is42)
	task.Rubric = "no magic numbers"
	advisor, _ := chainOf(t, llmtest.Say(llmtest.Reply{Text: "reject it"}))
	result, _ := solve(t, task, llmtest.Say(block(42)), search.Options{Advisor: advisor})
	assert.Equal(t, []any{record.RankOK, "reject it"}, []any{result.Verdict, result.Advice[0].Text})

	_, err := verify.ParseSpecs("rubric:no magic numbers")
	assert.ErrorContains(t, err, "can only advise")
}

func TestTheChainFallsBackAndTheRecordSaysWhoAnswered(t *testing.T) {
	garbled := llmtest.Reply{Serve: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }}
	model, _ := chainOf(t, llmtest.Say(llmtest.Status(429, "600", "slow down")), llmtest.Say(llmtest.Status(503, "600", "busy")), llmtest.Say(garbled), llmtest.Say(block(42)))
	result, err := search.Run(t.Context(), answerTask(is42), search.Options{Model: model})
	require.NoError(t, err)
	turn := result.Episodes[0].Turns[0]
	assert.Equal(t, []any{record.RankOK, "model-4", 3}, []any{result.Verdict, turn.Model, len(turn.Passed)})
}

func TestAModelThatFails(t *testing.T) {
	denied := llmtest.Status(401, "", "bad key")
	model, _ := chainOf(t, llmtest.Say(denied))
	_, err := search.Run(t.Context(), answerTask(is42), search.Options{Model: model})
	require.ErrorIs(t, err, llm.ErrUnavailable)

	result, _ := solve(t, answerTask(scored), llmtest.Say(block(5), denied), search.Options{})
	assert.Equal(t, []any{"model-failed", 5.0}, []any{result.Stop, *result.Score}, "what was found is kept")
}

func TestAConversationThatGrowsTooLongEndsOnlyItsEpisode(t *testing.T) {
	var calls atomic.Int32
	result, _ := solve(t, answerTask(is42), func(llmtest.Request) llmtest.Reply {
		if calls.Add(1) == 1 {
			return llmtest.Status(http.StatusBadRequest, "", "This model's maximum context length is 8192 tokens.")
		}
		return block(42)
	}, search.Options{})
	assert.Equal(t, record.RankOK, result.Verdict)
}

func TestNoModelIsCalledWhenThereIsNothingToDo(t *testing.T) {
	for stop, verdict := range map[string]verify.Verdict{"solved": {Rank: record.RankOK}, "unjudged": {}} {
		result, server := solve(t, answerTask(func(int, bool) verify.Verdict { return verdict }), counting(), search.Options{})
		assert.Equal(t, stop, result.Stop)
		assert.Empty(t, server.Requests())
	}
}

func TestAVerifiersErrorEndsTheSearch(t *testing.T) {
	task, broken := answerTask(is42), errors.New("no sandbox")
	task.Baseline = new(is42(0, false))
	task.Verifier = verify.Func("broken", func(context.Context, verify.Candidate) (verify.Verdict, error) { return verify.Verdict{}, broken })
	model, _ := chainOf(t, counting())
	_, err := search.Run(t.Context(), task, search.Options{Model: model, Workers: 2})
	assert.ErrorIs(t, err, broken)
}
