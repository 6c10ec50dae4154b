package config

import "strings"

// Off is the value under `rules` that turns a rule off.
const Off = "off"

// constraint narrows what a setting's type allows. No number may be negative.
type constraint struct {
	// keys are those that a map may have, and values those that a string may have.
	keys, values []string
	max          float64
	glob         bool
}

// constraints are found by a setting's path, in which a map's key is a star.
// Both the parser and the JSON Schema follow them.
var constraints = map[string]constraint{
	"rules":              {keys: RuleIDs()},
	"rules.*":            {values: []string{"low", "medium", "high", "critical", Off}},
	"fail_below":         {max: 100},
	"comment":            {values: []string{"auto", "always", "never"}},
	"sarif":              {values: []string{"always", "default-branch", "never"}},
	"audit.exclude":      {glob: true},
	"audit.trusted_uses": {glob: true},
	"audit.allow_uses":   {glob: true},
	"audit.deny_uses":    {glob: true},

	"fixes.workflows": {glob: true},
	"fixes.branches":  {glob: true},
	"fixes.mode":      {values: []string{ModeDraft, ModeApproval, ModeDiagnosis}},
	"fixes.per_day":   {max: 100},

	"tasks.*.workers": {max: 32},
	"tasks.*.minutes": {max: 25},

	"tests.fail_on": {values: []string{"low", "medium", "high"}},
	"tests.minutes": {max: 15},

	"models.min_trust": {max: 100},
	"siege.fail_below": {max: 100},
	"siege.repeats":    {max: 10},

	"repair.flake_confidence": {max: 0.999},
	"repair.flake_rate":       {max: 1},
	"repair.max_reruns":       {max: 1000},
	"repair.model_attempts":   {max: 20},
}

// RuleIDs lists the keys that `rules` accepts. The engine's tests keep it in step with the rules.
func RuleIDs() []string {
	return strings.Fields(`
		adhoc-packages agent-prompt-injection anonymous-definition approval-race archived-uses artifact-poisoning
		artipacked bot-conditions cache-poisoning concurrency-limits dangerous-triggers debug-logging
		dependabot-cooldown dependabot-execution excessive-permissions fixed-wait focused-test forbidden-uses
		github-app github-env hardcoded-container-credentials ignored-lockfile impostor-commit insecure-commands
		insecure-url-scheme known-vulnerable-actions masked-exit-code misfeature mismatched-matrix-key missing-timeout obfuscation
		overprovisioned-secrets ref-confusion ref-version-mismatch secrets-inherit secrets-outside-env
		self-hosted-runner self-repository skipped-test stale-action-refs stale-cache-key stranded-check
		superfluous-actions template-injection typosquat-uses unawaited-assertion undocumented-permissions
		unmocked-host unpinnable-action unpinned-images unpinned-tools unpinned-uses unredacted-secrets
		unsound-condition unsound-contains unsound-gate unsound-ternary untrusted-checkout unverified-download
		use-trusted-publishing vulnerable-dependency

		cache-dependent-job clock-dependent-test missing-needs no-tests-run order-dependent-test silenced-test
		speed-dependent-test test-never-runs unchecked-artifact unchecked-value unnoticed-defect unretried-request
		untested-change untested-folder weakened-test wide-version-range
	`)
}
