package search_test

import (
	"context"
	"fmt"
	"log"
	"regexp"
	"strings"
	"testing/fstest"

	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/engine/search"
	"github.com/pipeproof/pipeproof/engine/verify"
)

// guesser stands in for a real model, which llm.NewChain gives.
type guesser struct{}

func (guesser) Complete(_ context.Context, req llm.Request) (llm.Reply, error) {
	if len(req.Messages) == 1 {
		return llm.Reply{Text: "This one is right:\n```\n^v\\d+$\n```"}, nil
	}
	return llm.Reply{Text: "```\n^v\\d+(\\.\\d+){2}$\n```"}, nil
}

// This verifier reads a candidate as data, so it needs no sandbox. To run code that
// a model wrote, give the task to engine.Engine.Solve.
func Example() {
	matchesVersions := verify.Func("a match of v1.2.3 and none of v1", func(_ context.Context, c verify.Candidate) (verify.Verdict, error) {
		pattern, err := regexp.Compile(strings.TrimSpace(c.Files["pattern.txt"]))
		if err != nil || !pattern.MatchString("v1.2.3") || pattern.MatchString("v1") {
			return verify.Verdict{Rank: record.RankFail, Summary: "it must match v1.2.3 and not v1"}, nil
		}
		return verify.Verdict{Rank: record.RankOK, Summary: "both hold"}, nil
	})
	result, err := search.Run(context.Background(), search.Task{
		Files:    fstest.MapFS{"pattern.txt": {Data: []byte(".*\n")}},
		Editable: []search.Editable{{Path: "pattern.txt"}},
		Goal:     "Write a regular expression for release tags.",
		Verifier: matchesVersions,
	}, search.Options{Model: guesser{}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Reason)
	fmt.Print(result.Patch)
	// Output:
	// version 2 passed the integrity gate, and the verifier twice: both hold
	// diff --git a/pattern.txt b/pattern.txt
	// --- a/pattern.txt
	// +++ b/pattern.txt
	// @@ -1 +1 @@
	// -.*
	// +^v\d+(\.\d+){2}$
}
