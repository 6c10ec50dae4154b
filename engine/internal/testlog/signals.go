package testlog

import (
	"regexp"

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
	// sumsUp is a tool's closing line.
	sumsUp
	// hints has a word that often marks trouble.
	hints
)

type signalGroup struct {
	category record.Category
	role     role
	// patterns holds one a line.
	patterns string
}

// signalGroups are in order of precedence: an outage also fails an install, a missing
// module also fails the build, and a failing test may print anything at all.
func signalGroups() []signalGroup {
	return []signalGroup{
		{record.CategoryInfrastructure, decides, `
			^The runner has received a shutdown signal
			runner.* lost communication with the server
			^The hosted runner encountered an error
			^ERROR: Job failed \(system failure\)`},
		{record.CategoryTimeout, decides, `
			has exceeded the maximum execution time
			^The (?:action|step|job) .*has timed out
			^ERROR: Job failed: execution took longer than`},
		{record.CategoryPermission, decides, `
			^npm (?:ERR!|error) code (?:E401|E403|ENEEDAUTH|EOTP)
			Could not transfer artifact .*(?:status(?: code)?:? 40[13]|Not authorized)
			^Input required and not supplied: .*(?i:token|key|secret|password|credential)`},
		{record.CategoryNetwork, decides, `
			^npm (?:ERR!|error) (?:code (?:ETIMEDOUT|ECONNRESET|ECONNREFUSED|EAI_AGAIN|ENOTFOUND|ERR_SOCKET_TIMEOUT|E5\d\d|E429)|network )
			^WARNING: Retrying \(Retry\(total=0.* after connection broken
			^ERROR: (?:HTTP error (?:5\d\d|429) while getting|Could not install packages due to an \w+: HTTP)
			Could not transfer artifact .*(?:status(?: code)?:? (?:5\d\d|429)|timed out|Connection re|Unknown host|name resolution)
			Could not (?:GET|HEAD) '.*(?:status code (?:5\d\d|429)|timed out)
			^(?:go: |\S+\.go:\d+).*(?:Get "|reading )https?://.*(?:dial tcp|timeout|connection reset|: 5\d\d |: 429 )
			^error: failed to (?:download from|fetch) .?http
			ERR_PNPM_(?:META_FETCH_FAIL|FETCH_5\d\d)`},
		{record.CategoryDependency, decides, `
			missing go\.sum entry|updates to go\.(?:mod|sum) needed|no required module provides|inconsistent vendoring
			^go: .*(?:unknown revision|invalid version|no matching versions)|^verifying .*checksum mismatch
			^diff (?:--git a/|current/)\S*(?:go\.(?:mod|sum)|\.lock|-lock\.(?:json|yaml))\b
			ERR_PNPM_(?:OUTDATED_LOCKFILE|NO_MATCHING_VERSION|LOCKFILE_\w+|NO_LOCKFILE|PEER_DEP_ISSUES|FETCH_404)
			package-lock\.json .*in sync|can only install with an existing package-lock
			^npm (?:ERR!|error) (?:code (?:ERESOLVE|ETARGET|E404|EINTEGRITY|EBADENGINE)|(?:Missing: .* from|Invalid:) lock file)
			No matching distribution found|ResolutionImpossible|No solution found when resolving|version solving failed
			(?i)lock ?file .*(?:needs to be updated|would have been modified|is not up.to.date|is out.?of.?date)
			cannot (?:update|create) the lock file|lockfile had changes, but lockfile is frozen
			changed significantly since poetry\.lock|Pipfile\.lock .*is out of date
			Could not resolve (?:all )?(?:dependencies|files|artifacts) for|Could not find artifact
			^error: (?:failed to select a version for|no matching package named)
			^[1-9]\d* (?:\w+ severity )?vulnerabilit(?:y|ies)(?: found|$| \()|Found \d+ known vulnerabilit|Your code is affected by \d+ vuln
			^error: \d+ vulnerabilit\w+ found`},
		{record.CategorySnapshot, decides, `
			› \d+ snapshots? failed|^\s*Snapshots:?\s+\d+ failed|^\d+ snapshots? failed
			Snapshot .* mismatched|snapshot assertion for .* failed
			Screenshot comparison failed|(?i:does not match|differs from) (?:the )?golden`},
		{record.CategoryDependency, explains, `
			ModuleNotFoundError: No module named|ImportError: No module named
			Cannot find (?:module|package) '[^./][^']*'(?: imported from.*| from '.*)?$
			ImportError: cannot import name .*(?:site|dist)-packages|ERR_REQUIRE_ESM|ERR_PACKAGE_PATH_NOT_EXPORTED`},
		{record.CategoryCompile, explains, `
			^(?:E\s+|# )?(?:SyntaxError|IndentationError|TabError): (?:invalid|expected|unexpected|unindent|unterminated|unmatched|inconsistent|missing|'.' was|Unexpected (?:token '.'$|identifier|end of input))`},
		{record.CategoryResource, explains, `
			(?i)no space left on device|ENOSPC|Disk quota exceeded
			JavaScript heap out of memory|OutOfMemoryError|fatal error: runtime: out of memory|OOMKilled|Cannot allocate memory`},
		{record.CategoryTimeout, explains, `
			^panic: test timed out after|\[FAILED\] Timed out after
			Timeout of \d+ms exceeded|Exceeded timeout of \d+|Test time(?:d out in|out of) \d+|test timed out after \d+ms
			Failed: Timeout \(?>|TestTimedOutException`},
		{record.CategoryNetwork, explains, `
			Could not resolve host|Temporary failure in name resolution|Name or service not known|UnknownHostException
			getaddrinfo (?:EAI_AGAIN|ENOTFOUND)|dial tcp: lookup \S+.*(?:no such host|server misbehaving|timeout)`},
		{record.CategoryTest, namesTest, `
			^\s*--- FAIL: (\S+)
			^(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$
			^(\S+\.py::\S+) (?:FAILED|ERROR)\b
			^(?:FAIL|ERROR): (\w+ \([\w.]+\)|\w+(?:\.\w+)+$)
			^\s+\d+\) (?:\[\S+\] › )?\S+:\d+:\d+ › (.*[^ ─])
			^\s*not ok \d+ (?:- )?([^#]*[^# ])$
			^\s*✖ (.+) \([\d.]+m?s\)$
			^\s+● (.+)
			^\s*FAIL\s+(?:\|\S+\| )?(\S+ > .+)
			^test (\S+|\S+ - .*) \.\.\. FAILED
			^---- (\S+) stdout ----
			^\s+FAIL \[ *[\d.]+s\] (?:\(\S+\) )?(?:\S+ )?(\S+)$
			^(?:\[ERROR\] )?([\w.$]+(?:\([\w.$, ]*\))?(?:\[.*\])?)\s+(?:-- )?Time elapsed.* <<< (?:FAILURE|ERROR)!
			^([\w.$]+ > .+) FAILED$
			MethodSource \[className = '([\w.$]+)', methodName = '(\w+)'
			^\s*\[FAIL\] (.+)
			^\[  FAILED  \] (\w[\w/]*\.[\w/]+)
			^\s+\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout)\)
			^rspec \S+ # (.+)
			^\s+Failed ([\w.]+) \[[\d.< ]+m?s\]`},
		{record.CategoryTest, decides, `
			^\s+\d+ failing$|^\s*Tests:? +\d+ failed|^FAIL\s+\S+\s+[\d.]+s$|^FAILED \(\w+=
			^=*\s?\d+ (?:failed|errors?)\b.* in [\d.]+s|^test result: FAILED|There (?:are test failures|were failing tests)
			Fatal Python error: |\b[1-9]\d* tests? failed|\d+ examples?, [1-9]\d* failures?|^FAILURES!`},
		{record.CategoryType, decides, `
			error TS\d+:
			^\S+\.pyi?:\d+(?::\d+)?: error: .*\[[\w-]+\]$
			\.pyi?:\d+:\d+ - error: `},
		{record.CategoryFormat, decides, `
			^[Ww]ould reformat:? |^unformatted: File would be reformatted|^\[warn\] \S+$|Code style issues found
			^Diff in \S+|^diff (?:-u )?\S+\.go\.orig |Imports are incorrectly sorted|\((?:gofmt|gofumpt|goimports|gci)\)$
			(?i)format(?:ting)? violations|code should be clang-formatted|Formatter would have printed|non-complying files
			(?i)\b(?:not|n't|incorrectly|badly) (?:\w+ly )?(?:go)?(?:formatted|fmt.?ed)|needs? (?:re)?formatting
			(?i)\b(?:run|uses) .?(?:\w+ ){0,2}(?:prettier|gofmt|gofumpt|go fmt|cargo fmt|clang-format|spotless:?apply)\b.* (?:to|and) `},
		{record.CategoryLint, decides, `
			^\S+\.(?:pyi?|ipynb):\d+:\d+:? [A-Z]{1,5}\d{3,4}\b
			^[A-Z]{1,5}\d{3,4} (?:\[\*\] )?[A-Z\x60]
			^\s+\d+:\d+\s+error\s+\S|ESLint found too many warnings
			^\S+\.go:\d+(?::\d+)?: .* \([\w-]+\)$
			^\s+\S+\.[cm]?[jt]sx?:\d+:\d+: .*(?:\.|\([\w/@-]+\))$|^standard: Use JavaScript Standard Style
			rust-clippy/.*#\w+|implied by .-D warnings|\bSC\d{4}\b.*: |:\d+:\d+ lint/\w+|\.md:\d+(?::\d+)? (?:error )?MD\d+
			[1-9]\d* Checkstyle violations?|Checkstyle rule violations|[1-9]\d* offenses? detected|^- hook id: |^\S+:\d+: \w+ ==> \w+`},
		{record.CategoryCompile, decides, `
			^(?:vet: )?\S+\.go:\d+:\d+: |^FAIL\s+\S+ \[(?:build|setup) failed\]
			^error\[E\d+\]|^error: could not compile
			COMPILATION ERROR|Fatal error compiling|Compilation failed|\.java:\[\d+,\d+\] [^u]|\.java:\d+: error: |^e: \S+\.kts?:
			\S+\.(?:c|cc|cpp|cxx|h|hpp|m|mm|swift):\d+(?::\d+)?: (?:fatal )?error|undefined reference to
			error (?:CS|C|LNK)\d{4}:|^SyntaxError: |Module not found: |^Failed to compile`},
		{record.CategoryTest, asserts, `
			AssertionError|AssertionFailedError|ComparisonFailure|ERR_ASSERTION|^E\s+assert\b
			^\s*expect\(.*\)\.|assertion (?:.*failed|failed)|Error:\s+(?:Not equal|Should be)
			^\s+\w+_test\.go:\d+: .*(?:\bwant\b|\bgot\b.*\bexpected\b|\bexpected\b.*\bgot\b)`},
		{record.CategoryTimeout, decides, `
			exit code 124\b|context deadline exceeded`},
		{record.CategoryResource, ends, `
			exit code 137\b|^Killed$|signal: killed`},
		{record.CategoryPermission, ends, `
			Resource not accessible by|Bad credentials|Permission denied \(publickey|Permission to \S+ denied
			(?i)\b401:? \(?unauthori[sz]ed|\b403:? \(?forbidden|HTTP(?: error)?:? 40[13]\b|returned error: 40[13]|40[13] Client Error
			(?i)authentication (?:failed|required)|could not read Username|access denied|AccessDenied|denied: (?:requested access|permission)
			(?i)(?:unable to locate|could not load) credentials|username and password required|invalid (?:api.?key|token|credentials)
			[A-Z_]*(?:TOKEN|SECRET|_KEY|PASSWORD)\w*\W+(?:\w+ ){0,3}(?:not set|unset|missing|empty|required|not defined|must be set|unbound variable)
			(?:[Mm]issing|KeyError:|not set:)\W+(?:\w+\W+){0,3}[A-Z_]*(?:TOKEN|SECRET|_KEY|PASSWORD)`},
		{record.CategoryNetwork, ends, `
			ETIMEDOUT|ECONNRESET|EAI_AGAIN|TLS handshake timeout|i/o timeout|Connection (?:timed out|reset by peer)|Network is unreachable
			(?i)\b50[0234]:? \(?(?:bad gateway|service (?:temporarily )?unavailable|gateway time|internal server error|server error)
			(?i)returned error: (?:5\d\d|429)|HTTP(?: error)?:? (?:50[234]|429)\b|429 too many requests|toomanyrequests|rate limit exceeded
			^curl: \((?:6|7|28|35|52|56)\)|^E: Failed to fetch|Max retries exceeded with url|(?i:could(?:n't| not) connect to) '?https?:`},
		{record.CategoryConfig, decides, `
			Invalid workflow file|The workflow is not valid|Unable to resolve action|Can't find 'action\.ya?ml'|^Input required and not supplied
			Missing script: |No rule to make target|: command not found$|: Permission denied$|bad interpreter
			[Vv]ersion .* (?:was not found|not found) (?:for|in|with)|Unable to find \w+ version|uses a deprecated version of
			(?i)(?:add|missing|no|requires?) (?:an? )?(?:changelog|changeset|release note|news fragment)|required labels?\b|(?:pull request|PR) title`},
		{record.CategoryInfrastructure, decides, `
			Cannot connect to the Docker daemon|^The operation was canceled|Failed to initialize container`},
		{record.CategoryUnknown, informs, `
			^E   +\S|^(?:# )?(?:[\w.]+\.)?\w*(?:Error|Exception)(?: \[\w+\])?: |^\s+(?:=> )?[\w.]*(?:Error|Exception)(?::| at) 
			^panic: |panicked at |^fatal error: |Segmentation fault|^WARNING: DATA RACE
			^\s+\w+_test\.go:\d+: 
			\[FAILED\]
			^\* What went wrong|^> Task \S+ FAILED|^\[ERROR\] Failed to execute goal|^FAILED: 
			^_{3,} .+ _{3,}$|^\s*FAIL\s+\S+\.[cm]?[jt]sx?
			^error(?:\[\w+\])?: |^ERROR: |^fatal: 
			: note: candidate |(?i:vulnerable versions|patched versions)`},
		{record.CategoryUnknown, sumsUp, `
			^(?:#|ℹ) fail [1-9]|Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$|\d+ tests? (?:run|completed)[:,] |^FAIL! -- 
			^BUILD FAILED|BUILD FAILURE|^ninja: build stopped|^Found [1-9]\d* errors?|^✖ \d+ problems?|^make(?:\[\d+\])?: \*\*\* `},
		{record.CategoryUnknown, hints, `
			(?i)\b(?:error|failed|failure|fatal|cannot|unable to|denied|not found|no such|invalid|mismatch|out of date|stale)\b`},
	}
}
