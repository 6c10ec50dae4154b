// Package rules is the static audit: one rule a file, each a few hooks on the pipeline model.
package rules

import (
	"slices"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

// Rule is one kind of fault.
type Rule struct {
	ID    string
	Agent record.Agent
	// Title names the fault, Why says what it costs, and Advice how to mend it.
	Title, Why, Advice string
	// Grading says how severity is decided, and what is let pass.
	Grading string
	// Pedantic rules run only when asked for. Online rules need a lookup.
	Pedantic, Online bool

	repository func(*pass)
	workflow   func(*pass, *pipeline.Workflow)
	action     func(*pass, *pipeline.Action)
	// job and step see the repository's own. anyStep also sees those of remote actions and workflows.
	job           func(*pass, *flow.Job)
	step, anyStep func(*pass, *flow.Step)
	spec          func(*pass, *playwright.Spec)
	// uses sees each reference to another repository.
	uses func(*pass, *pipeline.Uses)
	// expr sees each part of each expression, with the node and offset that hold it.
	expr func(*pass, site, pipeline.Expr)
}

// site is where an expression stands.
type site struct {
	node    *pipeline.Node
	segment pipeline.Segment
	// condition is set within an `if`.
	condition bool
}

func (s site) pos() pipeline.Pos { return s.node.PosAt(s.segment.Start) }

// All returns the audit's rules, in order of id.
func All() []*Rule {
	return []*Rule{
		&adhocPackages, &agentPromptInjection, &anonymousDefinition, &approvalRace, &archivedUses, &artifactPoisoning,
		&artipacked, &botConditions, &cachePoisoning, &concurrencyLimits, &dangerousTriggers, &debugLogging,
		&dependabotCooldown, &dependabotExecution, &excessivePermissions, &fixedWait, &focusedTest, &forbiddenUses, &githubApp,
		&githubEnv, &hardcodedContainerCredentials, &ignoredLockfile, &impostorCommit, &insecureCommands, &insecureURLScheme,
		&knownVulnerableActions, &maskedExitCode, &misfeature, &mismatchedMatrixKey, &missingTimeout, &obfuscation,
		&overprovisionedSecrets, &refConfusion, &refVersionMismatch, &secretsInherit, &secretsOutsideEnv, &selfHostedRunner, &selfRepository,
		&skippedTest, &staleActionRefs, &staleCacheKey, &strandedCheck, &superfluousActions, &templateInjection, &typosquatUses,
		&unawaitedAssertion, &undocumentedPermissions, &unmockedHost, &unpinnableAction, &unpinnedImages, &unpinnedTools,
		&unpinnedUses, &unredactedSecrets, &unsoundCondition, &unsoundContains, &unsoundGate, &unsoundTernary,
		&untrustedCheckout, &unverifiedDownload, &useTrustedPublishing, &vulnerableDependency,
	}
}

// ByID returns a rule, of the audit or of experiments. It is nil for an unknown id.
func ByID(id string) *Rule {
	all := append(All(), OfExperiments()...)
	if i := slices.IndexFunc(all, func(r *Rule) bool { return r.ID == id }); i >= 0 {
		return all[i]
	}
	return nil
}
