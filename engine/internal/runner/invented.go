package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
)

// A job reads values that only GitHub knows, such as a repository's variables or
// a pull request's title. Where the user gave none they are empty or made up, and
// a job that fails after it has used one may well pass on GitHub.

// inventedFields are the parts of an event that are made up unless they are given.
var inventedFields = strings.Fields(`pull_request.title pull_request.body pull_request.user pull_request.author_association
	head_commit.message head_commit.author sender`)

// An invention is a value that a job used, and that is not the real one.
type invention struct {
	path, advice string
	isEmpty      bool
}

func (i invention) String() string {
	return fmt.Sprintf("`%s` is not the real value; give it with %s", i.path, i.advice)
}

// An event is what starts one run of a workflow.
type event struct {
	// payload is github.event, and given the part of it that is real.
	payload, given *eval.Object
	// sent is the part of that which GitHub sent, in which a field that is missing really is.
	sent *eval.Object
	// isModelled is set for the kinds of event whose payload the runner fills in.
	isModelled bool
}

// invented says whether the value at a path is one that the sandbox made up.
func (e *event) invented(path string, value any) (invention, bool) {
	isEmpty := eval.Text(value) == ""
	if name, isVariable := strings.CutPrefix(path, "vars."); isVariable {
		return invention{path, fmt.Sprintf("--var %s=VALUE, or under `vars:` in the settings", strings.ToUpper(name)), isEmpty}, value == nil
	}
	field, inEvent := strings.CutPrefix(path, "github.event.")
	if strings.HasPrefix(path, "inputs.") {
		field, inEvent = path, lookUp(e.payload, path) == ""
	} else if path == "github.actor" {
		field, inEvent = "sender.login", true
	}
	if !inEvent || lookUp(e.given, field) != nil {
		return invention{}, false
	}
	top, _, _ := strings.Cut(field, ".")
	isMadeUp := slices.ContainsFunc(inventedFields, func(made string) bool { return strings.HasPrefix(field+".", made+".") })
	// A push has no pull_request on GitHub either, but a pull request has more fields than ours.
	mayExist := !e.isModelled || e.payload.Get(top) != nil
	isMissing := isEmpty && mayExist && e.sent.Get(top) == nil
	return invention{path, fmt.Sprintf("--event-field %s=VALUE, or under `event:` in the settings", field), isEmpty}, isMadeUp || isMissing
}

// lookUp follows a dotted path.
func lookUp(object *eval.Object, path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		return object.Get(key)
	}
	inner, _ := object.Get(key).(*eval.Object)
	return lookUp(inner, rest)
}

// noteInventions makes a later failure of the job inconclusive.
func (j *jobRun) noteInventions(used []invention) {
	for _, i := range used {
		j.Caveat(i.String())
		j.firstInvention = cmp.Or(j.firstInvention, i.String())
	}
}

func (l *Leg) addInventions(used []invention) {
	for _, i := range used {
		if !slices.Contains(l.caveats, i.String()) {
			l.caveats = append(l.caveats, i.String())
		}
	}
}

// readMadeUpEvent reports whether a failed step took the event from its file, where no expression shows what it read.
func (j *jobRun) readMadeUpEvent(output string) bool {
	readsFile := strings.Contains(j.current.scripts, "GITHUB_EVENT_PATH") && j.leg.event.sent == nil
	return readsFile || strings.Contains(output, running.MadeUpTitle)
}

// onlyPrints reports whether a script does nothing that a later step could see.
func onlyPrints(script string) bool {
	commands := shell.CommandsIn(script)
	doesMore := func(argv []string) bool { return argv[0] != "echo" && argv[0] != "printf" }
	return len(commands) > 0 && !slices.ContainsFunc(commands, doesMore) && !strings.Contains(script, ">") && !strings.Contains(script, "::")
}
