package testlog

import (
	"regexp"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/record"
)

// A signal is a line that tells something of what went wrong.
type signal struct {
	category record.Category
	role     role
	// rank is the place of its group in the order of precedence.
	rank    int
	pattern *regexp.Regexp
}

type role int

const (
	// decides gives the failure its category, unless a signal before it does.
	decides role = iota
	// namesTest decides too, and its pattern's groups are a failed test's name.
	namesTest
	// explains decides also over failed tests, unless an assertion failed.
	explains
	// ends decides only among the last lines of a step.
	ends
	// asserts is a test's failed assertion.
	asserts
	// informs only belongs in the excerpt.
	informs
	// headsDiff names a file that a tool would change.
	headsDiff
	// sumsUp is a tool's closing line.
	sumsUp
	// hints has a word that often marks trouble.
	hints
)

type signalGroup struct {
	category record.Category
	role     role
	patterns []string
}

// own splits the patterns, one a line, that belong to CI services and to systems and not to any ecosystem.
func own(text string) (patterns []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		patterns = append(patterns, strings.TrimSpace(line))
	}
	return patterns
}

// signalGroups are in order of precedence: an outage also fails an install, a missing
// module also fails the build, and a failing test may print anything at all.
func signalGroups() []signalGroup {
	return []signalGroup{
		{record.CategoryInfrastructure, decides, own(`
			^The runner has received a shutdown signal
			runner.* lost communication with the server
			^The hosted runner encountered an error
			^ERROR: Job failed \(system failure\)`)},
		{record.CategoryTimeout, decides, own(`
			has exceeded the maximum execution time
			^The (?:action|step|job) .*has timed out
			^ERROR: Job failed: execution took longer than`)},
		// The updater's log is full of other tools' errors, which it goes on from.
		{record.CategoryDependency, decides, own(`
			Dependabot encountered (?:an error performing the update|'\d+' error)|The updater encountered one or more errors
			<job_\d+> (?:Handled error whilst updating|Error processing|Error during file fetching)`)},
		{record.CategoryConfig, decides, own(`
			The template is not valid|Unrecognized (?:named-value|function): |Error when evaluating '[\w.-]+' for job
			\(Line: \d+, Col: \d+\): |Unable to process file command '\w+' successfully|Matrix vector '[\w-]+' does not contain any values
			^(?:Error: )?An error occurred trying to start process .* with working directory
			/_temp/[\w-]+\.sh: (?:line )?\d+: (?:[Ss]yntax error|unexpected EOF|.*: [Bb]ad substitution)
			The .(?:set-env|add-path). command is disabled|^(?:Error: )?(?:Invalid|Unexpected) input .* for |Artifact not found for name: `)},
		{record.CategoryTimeout, explains, own(`
			(?i)(?:timed? ?out|gave up)\b.{0,40}\bwaiting for\b.{0,60}\b(?:container|service|pod|database|postgres|mysql|redis|port|health|ready|condition)
			(?i)\b(?:container|service)\b.{0,60}\b(?:did not|didn't|failed to|never) (?:become|became|get|start|come) ?(?:healthy|ready|up|in time|within)
			(?i)wait-for-it.*timeout occurred|dependency failed to start: container \S+ is unhealthy|Wait strategy failed|ContainerLaunchException: Timed out`)},
		{record.CategoryPermission, decides, append(ecosystem.RegistryRefused.Patterns(),
			`^Input required and not supplied: .*(?i:token|key|secret|password|credential)`)},
		{record.CategoryNetwork, decides, ecosystem.RegistryDown.Patterns()},
		{record.CategoryDependency, decides, ecosystem.DependencyProblem.Patterns()},
		{record.CategorySnapshot, decides, ecosystem.SnapshotMismatch.Patterns()},
		{record.CategoryDependency, explains, ecosystem.MissingModule.Patterns()},
		{record.CategoryCompile, explains, ecosystem.LateSyntaxError.Patterns()},
		{record.CategoryResource, explains, append(ecosystem.OutOfMemory.Patterns(),
			`(?i)no space left on device|ENOSPC|Disk quota exceeded`)},
		{record.CategoryTimeout, explains, ecosystem.TestTimeout.Patterns()},
		{record.CategoryNetwork, explains, own(`
			Could not resolve host|Temporary failure in name resolution|Name or service not known|UnknownHostException
			getaddrinfo (?:EAI_AGAIN|ENOTFOUND)|dial tcp: lookup \S+.*(?:no such host|server misbehaving|timeout)`)},
		{record.CategoryTest, namesTest, ecosystem.FailedTest.Patterns()},
		{record.CategoryTest, decides, ecosystem.FailedRun.Patterns()},
		{record.CategoryType, decides, ecosystem.TypeError.Patterns()},
		{record.CategoryFormat, decides, ecosystem.FormatError.Patterns()},
		{record.CategoryLint, decides, ecosystem.LintError.Patterns()},
		{record.CategoryCompile, decides, ecosystem.CompileError.Patterns()},
		{record.CategoryTest, asserts, ecosystem.FailedAssertion.Patterns()},
		{record.CategoryTimeout, decides, own(`
			exit code 124\b|context deadline exceeded`)},
		{record.CategoryResource, ends, own(`
			exit code 137\b|^Killed$|signal: killed`)},
		{record.CategoryPermission, ends, own(`
			Resource not accessible by|Bad credentials|Permission denied \(publickey|Permission to \S+ denied
			(?i)\b401:? \(?unauthori[sz]ed|\b403:? \(?forbidden|HTTP(?: error)?:? 40[13]\b|returned error: 40[13]|40[13] Client Error
			(?i)authentication (?:failed|required)|could not read Username|access denied|AccessDenied|denied: (?:requested access|permission)
			(?i)(?:unable to locate|could not load) credentials|username and password required|invalid (?:api.?key|token|credentials)
			[A-Z_]*(?:TOKEN|SECRET|_KEY|PASSWORD)\w*\W+(?:\w+ ){0,3}(?:not set|unset|missing|empty|required|not defined|must be set|unbound variable)
			(?:[Mm]issing|KeyError:|not set:)\W+(?:\w+\W+){0,3}[A-Z_]*(?:TOKEN|SECRET|_KEY|PASSWORD)`)},
		{record.CategoryNetwork, ends, own(`
			ETIMEDOUT|ECONNRESET|EAI_AGAIN|TLS handshake timeout|i/o timeout|Connection (?:timed out|reset by peer)|Network is unreachable
			(?i)\b50[0234]:? \(?(?:bad gateway|service (?:temporarily )?unavailable|gateway time|internal server error|server error)
			(?i)returned error: (?:5\d\d|429)|HTTP(?: error)?:? (?:50[234]|429)\b|429 too many requests|toomanyrequests|rate limit exceeded
			^curl: \((?:6|7|28|35|52|56)\)|^E: Failed to fetch|Max retries exceeded with url|(?i:could(?:n't| not) connect to) '?https?:`)},
		{record.CategoryConfig, decides, own(`
			Invalid workflow file|The workflow is not valid|Unable to resolve action|Can't find 'action\.ya?ml'|^Input required and not supplied
			Missing script: |No rule to make target|: command not found$|: Permission denied$|bad interpreter
			[Vv]ersion .* (?:was not found|not found) (?:for|in|with)|Unable to find \w+ version|uses a deprecated version of
			(?i)(?:add|missing|no|requires?) (?:an? )?(?:changelog|changeset|release note|news fragment)|required labels?\b|(?:pull request|PR) title`)},
		{record.CategoryInfrastructure, decides, own(`
			Cannot connect to the Docker daemon|^The operation was canceled|Failed to initialize container`)},
		{record.CategoryUnknown, informs, ecosystem.Detail.Patterns()},
		{record.CategoryUnknown, headsDiff, own(`
			^--- (?:a/)?[\w./-]+\.\w+(?:\s|$)`)},
		{record.CategoryUnknown, sumsUp, ecosystem.ClosingLine.Patterns()},
		{record.CategoryUnknown, hints, own(`
			(?i)\b(?:error|failed|failure|fatal|cannot|unable to|denied|not found|no such|invalid|mismatch|out of date|stale)\b`)},
	}
}
