package flow

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
)

// Gate says what stands between an outsider and a job or step.
type Gate uint8

// The gates, from shut to open.
const (
	// Closed lets through only what comes from inside the project.
	Closed Gate = iota
	// Approved lets an outsider's work through when a maintainer acts on it.
	Approved
	// Labelled lets it through, later changes included, while it carries a label.
	Labelled
	// Open lets anyone through.
	Open
)

// anyEvent stands for the events of a caller that cannot be seen.
const anyEvent = "workflow_call"

// Event is an event that can start a job or step.
type Event struct {
	Name string
	Gate Gate
}

// Privileged reports whether an outsider can fire the event, and have it run with the repository's token and secrets.
func (e Event) Privileged() bool { return slices.Contains(privilegedEvents, e.Name) }

// Events are all that can start a job or step.
type Events []Event

// Has reports whether this event is one of them.
func (events Events) Has(name string) bool {
	return slices.ContainsFunc(events, func(e Event) bool { return e.Name == name })
}

// Unknown reports whether the events depend on a caller that cannot be seen.
func (events Events) Unknown() bool { return events.Has(anyEvent) }

// Privileged returns the privileged event with the weakest gate, if any is not closed.
func (events Events) Privileged() (Event, bool) {
	e := events.Carrier(Value{})
	return e, e.Privileged() && e.Gate > Closed
}

func (events Events) bringOutsiderText() bool {
	return slices.ContainsFunc(events, func(e Event) bool {
		return e.Privileged() || e.Name == "push" || slices.Contains(pullEvents, e.Name)
	})
}

// Carrier returns the event on which an outsider can do most with a value.
func (events Events) Carrier(v Value) Event {
	var worst Event
	danger := func(e Event) int {
		if e.Privileged() && e.Gate > Closed {
			return int(e.Gate) + int(Open)
		}
		return int(e.Gate)
	}
	for _, e := range events {
		if v.events != nil && e.Name != anyEvent && !slices.Contains(v.events, e.Name) {
			continue
		}
		if v.byActor && e.Gate == Approved {
			e.Gate = Closed
		}
		if worst.Name == "" || danger(e) > danger(worst) {
			worst = e
		}
	}
	return worst
}

// approved puts every event behind a maintainer's approval.
func (events Events) approved() Events {
	narrowed := slices.Clone(events)
	for i := range narrowed {
		narrowed[i].Gate = min(narrowed[i].Gate, Approved)
	}
	return narrowed
}

// After keeps the events on which an earlier job or step can run too.
func (events Events) After(needed Events) Events {
	var kept Events
	for _, e := range events {
		if i := slices.IndexFunc(needed, func(n Event) bool { return n.Name == e.Name }); i >= 0 {
			kept = append(kept, Event{e.Name, min(e.Gate, needed[i].Gate)})
		}
	}
	return kept
}

// under keeps the events on which a condition can hold, each with the gate that it sets.
func (events Events) under(condition pipeline.Expr) Events {
	if condition == nil {
		return events
	}
	var kept Events
	for _, e := range events {
		for gate := int(Open); gate >= int(Closed); gate-- {
			if (visitor{e.Name, Gate(gate)}).truth(condition) != no {
				kept = append(kept, Event{e.Name, min(e.Gate, Gate(gate))})
				break
			}
		}
	}
	return kept
}

// triggerEvents are a workflow's own events. It leaves out workflow_call when the callers are known.
func (a *Analyzer) triggerEvents(w *pipeline.Workflow) Events {
	var events Events
	for _, trigger := range w.Triggers {
		e := Event{trigger.Event, Open}
		switch {
		case e.Name == anyEvent && a.called[w.File.Path]:
			continue
		case e.Name == "workflow_run" && !a.followsOutsiders(trigger):
			e.Gate = Closed
		case len(trigger.Types) > 0 && !slices.ContainsFunc(trigger.Types, openToOutsiders):
			e.Gate = Approved
		}
		events = append(events, e)
	}
	return events
}

func openToOutsiders(activity string) bool {
	return !slices.Contains([]string{"labeled", "unlabeled", "assigned", "milestoned", "demilestoned", "pinned", "locked"}, activity)
}

// followsOutsiders reports whether a workflow_run trigger can follow a run that an outsider started.
func (a *Analyzer) followsOutsiders(trigger *pipeline.Trigger) bool {
	names := trigger.Config.Get("workflows").Strings()
	for _, name := range names {
		found := false
		for _, w := range a.repo.Workflows {
			if w.Name.Text() != name {
				continue
			}
			found = true
			if slices.ContainsFunc(w.Triggers, func(t *pipeline.Trigger) bool { return slices.Contains(pullEvents, t.Event) }) {
				return true
			}
		}
		if !found {
			return true
		}
	}
	return len(names) == 0
}

// namesBranches reports whether a trigger lets through only branches that it names in full.
func namesBranches(trigger *pipeline.Trigger) bool {
	return trigger != nil && len(trigger.Branches) > 0 && !strings.ContainsAny(strings.Join(trigger.Branches, ""), "*+!")
}

// checksPermission reports whether a step asks GitHub what the one who fired the event may do.
func checksPermission(step *pipeline.Step) bool {
	name := step.Uses.Name()
	for _, word := range []string{"permission", "membership", "is-organization-member", "github/command", "github/branch-deploy"} {
		if strings.Contains(name, word) && !strings.HasPrefix(name, "githubsecuritylab/") {
			return true
		}
	}
	code := step.Run.Text() + step.With.Get("script").Text()
	for _, call := range []string{"getCollaboratorPermissionLevel", "checkCollaborator", "getMembershipForUser", "checkMembershipForUser", "/collaborators/", "/memberships/", "author_association"} {
		if strings.Contains(code, call) {
			return true
		}
	}
	return false
}
