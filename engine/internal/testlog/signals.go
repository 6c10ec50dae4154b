package testlog

import (
	"regexp"

	"github.com/pipeproof/pipeproof/engine/record"
)

// A signal is a line that tells what kind of thing went wrong. In a test's
// signal, the first group that matches is the test's name.
type signal struct {
	category record.Category
	pattern  *regexp.Regexp
}

// signals are in order of precedence: a missing module also fails the build, and a
// failing test may print anything at all, a network error included.
var signals = []signal{
	{record.CategoryDependency, regexp.MustCompile(`missing go\.sum entry|updates to go\.mod needed|no required module provides|` +
		`^diff (--git a/|current/)\S*go\.(mod|sum)|ERR_PNPM_OUTDATED_LOCKFILE|package-lock\.json .*in sync|npm (ERR!|error) code (ERESOLVE|ETARGET)|` +
		`No matching distribution found|ResolutionImpossible|lock ?file .*needs to be updated|Could not resolve dependencies`)},
	{record.CategoryTest, regexp.MustCompile(`^\s*--- FAIL: (\S+)|^(?:FAILED|ERROR) (\S+::\S+)|^(?:FAIL|ERROR): (\w+ \(.+\))|` +
		`^\s+\d+\) (?:\[\S+\] › )?\S+:\d+:\d+ › (.*[^ ─])|^\s+✕ (.+?)(?: \(\d+ ms\))?$|` +
		`^\s*not ok \d+ - (.+)|^test (\S+) \.\.\. FAILED|^\s+● (.+ › .+|[a-z].+)|^\s*✖ (.+) \([\d.]+ms\)$|^\[ERROR\] (\S+).* <<< (?:FAILURE|ERROR)!`)},
	{record.CategoryType, regexp.MustCompile(`error TS\d+:|^\S+\.pyi?:\d+(:\d+)?: error: .*\[[\w-]+\]$`)},
	{record.CategoryFormat, regexp.MustCompile(`^[Ww]ould reformat:? |^unformatted: File would be reformatted|^\[warn\] \S+$|^Diff in \S+|` +
		`^diff (-u )?\S+\.go\.orig |Imports are incorrectly sorted|\((gofmt|gofumpt|goimports)\)$`)},
	{record.CategoryLint, regexp.MustCompile(`^(##\[error\])?\S+\.pyi?:\d+:\d+: [A-Z]{1,4}\d{3,4}\b|^[A-Z]{1,4}\d{3,4} (\[\*\] )?\S|` +
		`^\s+\d+:\d+\s+error\s+\S|^(##\[error\])?\S+\.go:\d+(:\d+)?: .* \(\w+\)$`)},
	{record.CategoryCompile, regexp.MustCompile(`^(vet: |##\[error\])?\S+\.go:\d+:\d+: |^error\[E\d+\]|COMPILATION ERROR|^\S+\.(c|cc|cpp|h):\d+:\d+: (fatal )?error|^SyntaxError: `)},
	{record.CategoryTest, regexp.MustCompile(`^AssertionError|^\s+\d+ failing$|^Tests:? +\d+ failed|^FAIL\s+\S+\s+[\d.]+s$`)},
	{record.CategoryResource, regexp.MustCompile(`No space left on device|JavaScript heap out of memory|OutOfMemoryError|exit code 137`)},
	{record.CategoryTimeout, regexp.MustCompile(`has timed out|exceeded the maximum execution time`)},
	{record.CategoryPermission, regexp.MustCompile(`Resource not accessible by integration|401 Unauthorized|403 Forbidden|Bad credentials|ENEEDAUTH`)},
	{record.CategoryNetwork, regexp.MustCompile(`Could not resolve host|ETIMEDOUT|ECONNRESET|EAI_AGAIN|TLS handshake timeout|50[234] (Bad Gateway|Service Unavailable|Gateway Time)`)},
	{record.CategoryInfrastructure, regexp.MustCompile(`The runner has received a shutdown signal|lost communication with the server`)},
}

// incidental is what differs between two runs of one failure: folders, places, times and ids.
var incidental = regexp.MustCompile(`##\[error\]|(?:[\w.~@-]*/)+|\b[0-9a-f]{7,}\b|\d+(\.\d+)*`)
