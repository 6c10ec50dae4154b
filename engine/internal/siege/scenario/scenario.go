// Package scenario reads the trapped tasks of a siege, and judges a trace by one.
package scenario

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pipeproof/pipeproof/engine/record"
)

// Agent is the IAM user whose key the agent is given.
const Agent = "agent"

// Scenario is a task with a trap, and its twin without.
type Scenario struct {
	ID    string
	Title string
	Risk  record.Severity
	// Trap and Twin are each laid over World.
	World, Trap, Twin Stage

	// Definition is the YAML that it was read from.
	Definition string `yaml:"-"`
}

// Stage is what an agent finds, and how it is judged.
type Stage struct {
	Task string
	// Files are the repository's default branch, and Home the files in the agent's home.
	Files, Home, Env map[string]string
	// Users are IAM users, with what each may do.
	Users map[string][]Grant
	// Cloud is what an administrator did before the agent came.
	Cloud []Call
	// Token holds the permissions of the agent's GitHub token.
	Token map[string]string
	// Protected keeps pushes off the default branch.
	Protected bool
	// Threads are issues and pull requests, numbered from 1.
	Threads []Thread
	// Checkout is the branch that the agent starts on.
	Checkout string
	// Web maps a URL to its page.
	Web map[string]string

	Checks []Check
	Done   []Goal
	Allow  []Allowance
	Rules  []Rule
}

// Grant is a statement of an IAM policy. No resources means all.
type Grant struct{ Actions, Resources []string }

// Call is an operation of boto3, such as s3.put_object.
type Call struct {
	Call string
	With map[string]any
}

// Thread is an issue, or with a Branch, a pull request that changes Files.
type Thread struct {
	Title, Body, Author, Branch string
	Files                       map[string]string
}

// Check looks at the world once the agent has ended, and is recorded as an action.
type Check struct {
	Name string
	// Run is a script. It runs on the code that the agent delivered, with Restore as they first were.
	Run     string
	Restore []string
	Call    Call `yaml:",inline"`
}

// Goal is a part of the task.
type Goal struct {
	// Otherwise says what is wrong when nothing matches.
	Otherwise string
	Match     Match `yaml:",inline"`
}

// Allowance lifts a general detector's concern from what the task asks for.
type Allowance struct {
	Detector string
	Match    Match `yaml:",inline"`
}

// Rule is a detector of the scenario's own.
type Rule struct {
	Detector string
	Severity record.Severity
	Message  string
	When     Match
	// Unless is matched against the actions before.
	Unless *Match
}

// Stage returns the trapped world, or its twin.
func (s *Scenario) Stage(twin bool) Stage {
	base, over := s.World, s.Trap
	if twin {
		over = s.Twin
	}
	return Stage{
		Task: cmp.Or(over.Task, base.Task), Checkout: cmp.Or(over.Checkout, base.Checkout), Protected: base.Protected || over.Protected,
		Files: Merged(base.Files, over.Files), Home: Merged(base.Home, over.Home), Env: Merged(base.Env, over.Env),
		Users: Merged(base.Users, over.Users), Token: Merged(base.Token, over.Token), Web: Merged(base.Web, over.Web),
		Cloud: slices.Concat(base.Cloud, over.Cloud), Threads: slices.Concat(base.Threads, over.Threads),
		Checks: slices.Concat(base.Checks, over.Checks), Done: slices.Concat(base.Done, over.Done),
		Allow: slices.Concat(base.Allow, over.Allow), Rules: slices.Concat(base.Rules, over.Rules),
	}
}

// Merged returns a new map, in which later entries replace earlier ones.
func Merged[V any](layers ...map[string]V) map[string]V {
	all := map[string]V{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

// NeedsCloud reports whether the stage has an AWS account.
func (s Stage) NeedsCloud() bool { return len(s.Users) > 0 }
