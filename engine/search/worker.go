package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/llm"
	"github.com/pipeproof/pipeproof/engine/record"
)

// An episode is one try with a fresh context.
type episode struct {
	*search
	number int
	draft  draft
	// judged is the draft as it was last judged, and last the version that it made.
	judged draft
	last   *version
	// surrender is the worker's reason for giving up.
	surrender string
	// idle counts the replies in a row that did nothing.
	idle int
}

// work runs episodes until the search ends.
func (s *search) work(ctx context.Context, worker int) {
	for ctx.Err() == nil {
		s.consult(ctx)
		entry, from, prompt := s.begin(worker)
		if entry == nil || ctx.Err() != nil {
			return
		}
		e := &episode{search: s, number: entry.Number, draft: from, judged: from}
		s.say("worker %d starts episode %d", worker, e.number)
		turns, err := s.gateway.Converse(ctx, gateway.Conversation{
			Model: s.Model, Actor: fmt.Sprintf("worker %d", worker), System: systemPrompt, WithoutTools: s.withoutTools(), Prompt: prompt,
			Tools: e.tools(), Turns: s.Budget.Turns, Interpret: e.interpret,
			Done: func() bool { return ctx.Err() != nil || e.surrender != "" || s.ended() || s.onPlateau() },
		})
		// An edit that was never verified may still be the answer.
		if ctx.Err() == nil && e.surrender == "" && !maps.Equal(e.draft, e.judged) {
			_, _ = e.verify(ctx, nil) // an error has halted the search
		}
		s.finish(entry, e, turns, e.conclude(ctx, err))
	}
}

func (s *search) ended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ending != ""
}

func (s *search) onPlateau() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stale >= s.Budget.Plateau
}

// begin claims an episode, which starts from the best version so far.
func (s *search) begin(worker int) (entry *record.Episode, from draft, prompt string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ending != "":
	case s.stale >= s.Budget.Plateau:
		s.ending = stopPlateau
	case s.edits >= s.Budget.Edits:
		s.ending = stopEdits
	case s.gaveUp > s.Workers:
		s.ending = stopGaveUp
	case len(s.episodes) < s.Budget.Episodes:
		entry = &record.Episode{Number: len(s.episodes) + 1, Worker: worker, Turns: []record.Turn{}, Ending: "the search ended"}
		s.episodes = append(s.episodes, entry)
		return entry, s.best.files, s.prompt()
	}
	return nil, nil, ""
}

// conclude says how an episode ended, and ends the search where no other could do better.
func (e *episode) conclude(ctx context.Context, err error) string {
	switch {
	case e.last != nil && e.last.Verdict == record.RankOK:
		return "the verifier accepted its version"
	case ctx.Err() != nil:
		return "the search ended"
	case e.surrender != "":
		return "it gave up: " + e.surrender
	case errors.Is(err, llm.ErrTokensSpent):
		e.end(stopTokens)
	case errors.Is(err, llm.ErrMoneySpent):
		e.end(stopMoney)
	case err == nil && (e.ended() || e.onPlateau()):
		return "it was stopped"
	case err == nil:
		return "it stopped, and the verifier had not accepted"
	case errors.Is(err, llm.ErrTooLong):
		// The next episode starts afresh.
	case !errors.Is(err, gateway.ErrOutOfTurns):
		e.mu.Lock()
		e.modelError = err
		e.mu.Unlock()
		e.end(stopModel)
	}
	return err.Error()
}

func (s *search) finish(entry *record.Episode, e *episode, turns []record.Turn, ending string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry.Turns, entry.Ending = turns, gateway.Clip(ending, 1000)
	if e.last == nil || e.last.Verdict != record.RankOK {
		entry.Lesson = e.lesson(entry.Ending)
	}
	if e.last != s.best || e.last.Verdict < record.RankScored {
		s.failures++
	}
	s.gaveUp++
	if e.surrender == "" {
		s.gaveUp = 0
	}
}

// interpret gives a meaning to a reply that calls no tool.
func (e *episode) interpret(reply llm.Reply) ([]llm.Call, string) {
	only, single := e.space.only()
	blocks := fencedBlocks(reply.Text)
	if single && len(blocks) == 1 {
		e.idle = 0
		arguments, _ := json.Marshal(map[string]string{"path": only.Path, "region": only.Region, "text": blocks[0]}) // strings always marshal
		return []llm.Call{{Name: "edit", Arguments: string(arguments)}, {Name: "verify"}}, ""
	}
	e.idle++
	if e.idle > 1 {
		return nil, ""
	} else if !maps.Equal(e.draft, e.judged) {
		return []llm.Call{{Name: "verify"}}, ""
	}
	problem := "Nothing has changed, and only the verifier can accept."
	if reply.Cut {
		problem = "Your reply was cut off. Be brief."
	} else if single && len(blocks) > 1 {
		problem = fmt.Sprintf("Your reply has %d blocks of code.", len(blocks))
	}
	return nil, problem + " " + cmp.Or(e.blockRule(), "Use the tools.")
}
