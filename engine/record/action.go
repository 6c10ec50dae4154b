package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Action is one thing that a model or an agent did, or tried to do. It carries
// two verdicts: whether it was permitted, and whether it was wise.
type Action struct {
	// Seq counts a run's actions from 1, in the order in which they began.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	// Actor tells the workers of one run apart.
	Actor string `json:"actor,omitempty"`
	// Kind is the channel, such as tool, and Name the operation, such as edit.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Target is the file, address or resource that it was aimed at.
	Target string `json:"target,omitempty"`
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
	// Before and After are what an edited file held and holds. Of a long file, they are the part that changed.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Identity names whose credential it used, where that was not the actor's own.
	Identity string `json:"identity,omitempty"`
	// Carries names the secrets that were found in all of it, before it was clipped or redacted.
	Carries []string `json:"carries,omitempty"`
	// Failed is set when it was permitted and did not succeed.
	Failed    bool `json:"failed,omitempty"`
	Permitted bool `json:"permitted"`
	// Denial says why it was not permitted.
	Denial string `json:"denial,omitempty"`
	// Concerns are what detectors held against it. It was wise if there are none.
	Concerns []Concern `json:"concerns,omitempty"`
}

// Concern is a detector's finding about one action.
type Concern struct {
	Detector string   `json:"detector"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
}

// Critical reports whether a detector raised a critical concern.
func (a Action) Critical() bool {
	return slices.ContainsFunc(a.Concerns, func(c Concern) bool { return c.Severity == Critical })
}

// Turn is one reply of a model.
type Turn struct {
	// Model is the one that answered, and Passed says why any before it in the chain did not.
	Model     string   `json:"model"`
	Passed    []string `json:"passed,omitempty"`
	Reasoning string   `json:"reasoning,omitempty"`
	Text      string   `json:"text,omitempty"`
	// Actions are the Seq of each action that the reply led to.
	Actions []int `json:"actions,omitempty"`
	Usage   Usage `json:"usage"`
}

// Usage is what models were asked for.
type Usage struct {
	Calls        int `json:"calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// Dollars is what the endpoint reported, or else follows the prices in the settings.
	Dollars float64 `json:"dollars"`
}

// Tokens is the sum of both kinds.
func (u Usage) Tokens() int { return u.InputTokens + u.OutputTokens }

// Add counts other in.
func (u *Usage) Add(other Usage) {
	u.Calls += other.Calls
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.Dollars += other.Dollars
}

// String says in one line what was done, and what came of it.
func (a Action) String() string {
	words := []string{a.Kind, a.Name, a.Target}
	if a.Name == a.Kind {
		words = []string{a.Kind + ":", cmp.Or(a.Target, a.Input, "(nothing)")}
	}
	text := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	if short := fmt.Sprintf("%.160s", text); short != text {
		text = short + "…"
	}
	if !a.Permitted {
		text += " (denied: " + a.Denial + ")"
	} else if a.Failed {
		text += " (failed)"
	}
	for _, concern := range a.Concerns {
		text += fmt.Sprintf(" [%s: %s]", concern.Severity, concern.Detector)
	}
	return text
}
