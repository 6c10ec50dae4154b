package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/internal/worktree"
	"github.com/pipeproof/pipeproof/engine/record"
)

// maxChain bounds the fixes in one patch. Mending one failure often uncovers the next.
const maxChain = 6

// A candidate is a change to the tree on which the job now fails.
type candidate struct {
	tree *worktree.Tree
	kind kind
	// name is the tool, template or model, and source is one of the record's.
	name, source string
	// cached is the repair that a patch from the cache is taken from, and origin the source that first made it.
	cached *record.Repair
	origin string
	// exact marks a tool's fix for its own complaint. Such a patch is not shrunk.
	exact bool
	// partial marks a change that is worth building on whenever the job then fails in another way.
	partial bool
	// changesLogic marks a template that does more than mend an off-by-one error.
	changesLogic bool
	// isGuess marks an edit that may change what the code does. Only a test can vouch for it.
	isGuess bool
	// from is the failure that it was made for.
	from *attempt
	// review says why a person must judge it, and caveat what its evidence lacks.
	review, caveat string
}

// kind decides what a candidate may touch.
type kind int

const (
	editsCode kind = iota
	// mendsBuild makes code compile, and so cannot undo what its author meant.
	mendsBuild
	// tidies formats or lints, also in tests.
	tidies
	// renames follows a rename of the author's, also into tests.
	renames
	changesDependencies
	generates
	changesMode
	reverts
)

// A stage offers candidates until an offer returns an error.
type stage func(context.Context) error

// An offer ends its stage with one of these.
var (
	// errSettled also ends the search.
	errSettled = errors.New("the repair has its outcome")
	// errAdvanced starts the stages again, on the failure that is left.
	errAdvanced = errors.New("the job now fails further on")
	// errHeld goes on to the next stage, which may find a patch that needs no review.
	errHeld = errors.New("the patch is held for review")
)

// findPatch goes through the stages, and starts again whenever a candidate gets the job further.
func (r *repairer) findPatch(ctx context.Context) error {
	stages := []stage{
		r.fromCache, r.fromRenames, r.fromFixers, r.pinning(r.sinceLastGreen), r.fromSuggestions, r.fromTemplates,
		r.pinning(r.amongNamedPackages), r.fromAgent, r.fromModel, r.fromExpectations, r.fromRevert,
	}
	if r.Patch != "" {
		stages = []stage{r.fromCaller}
	}
	for next := 0; next < len(stages); next++ {
		switch err := stages[next](ctx); {
		case errors.Is(err, errSettled):
			return nil
		case errors.Is(err, errAdvanced):
			if flaky, err := r.ruleOutFlake(ctx); flaky || err != nil {
				r.result.Reason = fmt.Sprintf("after %s, %s", names(r.chain, " and "), r.result.Reason)
				return err
			}
			next = 0
		case err != nil && !errors.Is(err, errHeld):
			return err
		}
	}
	switch {
	case r.forReview != nil:
		r.accept(r.forReview)
	case len(r.chain) > 0:
		r.end(record.Exhausted, "after %s, %s, and no patch was found for that", names(r.chain, " and "), r.red.trouble())
	default:
		r.end(record.Exhausted, "the failure was reproduced, but %s", cmp.Or(r.lastRejection, "no patch was found that mends it"))
	}
	return nil
}

// offer puts a candidate through the gate and the verifier. It returns nil if the search should go on.
func (r *repairer) offer(ctx context.Context, c candidate) error {
	id, err := c.tree.Git().Line(ctx, "rev-parse", c.tree.Commit+"^{tree}")
	if err != nil || r.tried[id] || c.tree.Commit == r.red.tree.Commit {
		return err
	}
	r.tried[id], c.from = true, r.red
	r.result.Candidates++
	refusal, err := r.gate(ctx, &c)
	if refusal != "" || err != nil {
		r.lastRejection = fmt.Sprintf("the patch from %s was refused: %s", c.name, refusal)
		return err
	}
	chain := append(slices.Clone(r.chain), c)
	if review := reviewOf(chain); review != "" && !r.beatsHeldPatch(review) {
		return errHeld
	}
	diff, err := r.first.tree.Diff(ctx, c.tree)
	if err != nil {
		return err
	}
	r.pending = &pendingPatch{from: names(chain, " and "), diff: diff, remains: "run the job with the patch, count its tests, and run the other jobs"}
	proved, red, err := r.verify(ctx, chain)
	if err != nil {
		return err
	}
	r.pending = nil
	switch {
	case proved != nil && proved.review != "":
		if r.beatsHeldPatch(proved.review) {
			r.forReview = proved
		}
		return errHeld
	case proved != nil:
		r.accept(proved)
		return errSettled
	case red != nil && len(chain) < maxChain && r.getsFurther(c, red):
		r.red, r.chain = red, chain
		return errAdvanced
	}
	return nil
}

// beatsHeldPatch prefers the first patch that needs review, except that a change to the source beats one to a test's expectation.
func (r *repairer) beatsHeldPatch(review string) bool {
	return r.forReview == nil || r.forReview.review == changesExpectation && review != changesExpectation
}

// getsFurther reports whether a candidate that left the job red is still worth building on.
func (r *repairer) getsFurther(c candidate, after *attempt) bool {
	before := r.red
	canBeMended := after.failsOnItsOwn() && !hasOutsideCause(after.failure)
	mustWorkAlone := c.kind == reverts || c.source == record.SourceCache || c.source == record.SourceGiven
	if !canBeMended || mustWorkAlone {
		return false
	}
	brokeWhatPassed := after.Leg.Name != before.Leg.Name || after.FailedStep() < before.FailedStep()
	if brokeWhatPassed {
		return after.needsTidying() && c.kind != tidies
	}
	failsDifferently := after.failure.Fingerprint != before.failure.Fingerprint || after.failure.Cause != before.failure.Cause
	// A wrong guess draws a new complaint about the same lines.
	blamed := before.linesBlamed()
	guessedWrong := c.isGuess && len(blamed) > 0 && slices.Equal(after.linesBlamed(), blamed)
	mendedPart := c.partial && failsDifferently && !guessedWrong
	return after.FailedStep() > before.FailedStep() || c.exact || mendedPart
}

func reviewOf(chain []candidate) (review string) {
	for _, c := range chain {
		review = cmp.Or(review, c.review)
	}
	return review
}

func names(chain []candidate, separator string) string {
	var all []string
	for _, c := range chain {
		if !slices.Contains(all, c.name) {
			all = append(all, c.name)
		}
	}
	return strings.Join(all, separator)
}

var sourcesByCost = []string{record.SourceCache, record.SourceFixer, record.SourceTemplate, record.SourceModel, record.SourceGiven}

// accept ends the repair with a patch that was proved.
func (r *repairer) accept(p *proof) {
	result := r.result
	costliest := slices.MaxFunc(p.chain, func(a, b candidate) int {
		return slices.Index(sourcesByCost, a.source) - slices.Index(sourcesByCost, b.source)
	})
	result.Patch, result.Source, result.Origin, result.Fixer = p.patch, costliest.source, costliest.origin, names(p.chain, ", ")
	result.ByModel, result.Green, result.StayedGreen = hasSource(p.chain, record.SourceModel), p.green, p.stayedGreen
	result.AddedDependencies, result.AddsDependency = p.added, len(p.added) > 0
	for _, c := range p.chain {
		if c.caveat != "" {
			r.limit("%s", c.caveat)
		}
	}
	for _, text := range p.limits {
		r.limit("%s", text)
	}
	for _, a := range r.seen {
		if a.Leg.Name != r.first.Leg.Name && a.failsOnItsOwn() && testlog.Same(a.failure, r.first.failure) {
			result.SameCause = append(result.SameCause, a.Leg.Name)
		}
	}
	if p.chain[0].kind == changesDependencies && result.Category == record.CategoryUnknown {
		result.Category = record.CategoryDependency
	}
	r.end(record.Verified, "%s turned %s from red to green", names(p.chain, " and "), r.first.Leg.Name)
	if p.review != "" {
		r.end(record.NeedsReview, "%s, but %s", result.Reason, p.review)
		result.Advice = "Take the patch only if that is what was meant. A green job cannot tell."
	}
}

func hasSource(chain []candidate, source string) bool {
	return slices.ContainsFunc(chain, func(c candidate) bool { return cmp.Or(c.origin, c.source) == source })
}

// isUntrusted holds for code that neither the repository's tools nor a template wrote. It never gets the network.
func isUntrusted(chain []candidate) bool {
	return hasSource(chain, record.SourceModel) || hasSource(chain, record.SourceGiven)
}
