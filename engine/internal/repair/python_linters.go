package repair

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/watch"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// The tools that mend what flake8, pyflakes, pycodestyle and pylint only report.
const (
	ruffRelease     = "ruff==0.12.10"
	autopep8Release = "autopep8==2.3.2"
)

// borrowScript installs a tool apart from the job's packages, and runs it. The job's own Python may be too old for it.
const borrowScript = `dir=$0/$1 release=$1; shift
python=python3
python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))' || python=/usr/bin/python3
[ -d "$dir" ] || $python -m pip install --quiet --target "$dir" "$release" ||
  { $python -m venv "$dir.env" && "$dir.env/bin/pip" install --quiet --target "$dir" "$release"; } || exit
program=$1; shift
PYTHONPATH=$dir exec "$dir/bin/$program" "$@"`

var (
	lintCode = lazy.Regexp(`^([A-Z]{1,3}\d{3,4})\b`)
	// ruffCodes are ruff's names for pylint's messages, and for those of pyflakes, which has none.
	ruffCodes = [][2]string{
		{"W0611", "F401"},
		{"W0612", "F841"},
		{"W0404", "F811"},
		{"W1309", "F541"},
		{"W0107", "PIE790"},
		{"W0301", "E703"},
		{"W1401", "W605"},
		{"C0303", "W291"},
		{"C0303", "W293"},
		{"C0304", "W292"},
		{"C0305", "W391"},
		{"C0410", "E401"},
		{"C0411", "I001"},
		{"C0121", "E711"},
		{"imported but unused", "F401"},
		{"assigned to but never used", "F841"},
		{"f-string is missing placeholders", "F541"},
		{"redefinition of unused", "F811"},
	}
	layoutCode = lazy.Regexp(`^(?:E[1-5]|E70|W[23])`)
)

// pythonLinters fixes the reported codes in the reported files, for Python linters that have no fixer.
func pythonLinters(a *attempt, sources *sourceFiles) []fixer {
	call := a.lastCall(func(program string, _ *watch.Call) bool {
		return slices.Contains([]string{"flake8", "pyflakes", "pycodestyle", "pylint", "tox", "nox", "pre-commit", "make"}, program)
	})
	codes := map[string][]string{}
	for _, place := range sources.places {
		if path.Ext(place.File) != ".py" {
			continue
		}
		found := []string{lintCode().FindString(place.Message)}
		for _, pair := range ruffCodes {
			if strings.Contains(place.Message, pair[0]) {
				found = append(found, pair[1])
			}
		}
		for _, code := range found {
			if isPylints := len(code) == 5 && code[1] <= '9'; code != "" && !isPylints && !slices.Contains(codes[code], "./"+place.File) {
				codes[code] = append(codes[code], "./"+place.File)
			}
		}
	}
	if call == nil || len(codes) == 0 || a.failsInTests() {
		return nil
	}
	borrow := func(name, release string, args ...string) command {
		return command{
			name: name, call: call, argv: slices.Concat([]string{"env", "-C", a.root, "sh", "-c", borrowScript, scratch, release, name}, args),
			env: []string{"PIP_USER_AGENT_USER_DATA=" + egress.AllReleases},
		}
	}
	safe, unsafe := fixer{candidate: candidate{kind: tidies, exact: true}}, fixer{candidate: candidate{kind: tidies, exact: true, review: unsafeFix}}
	var layout, laidOut []string
	// One run for each code, since ruff stops at a code that it does not know.
	for _, code := range slices.Sorted(maps.Keys(codes)) {
		if layoutCode().MatchString(code) {
			layout, laidOut = append(layout, code), append(laidOut, codes[code]...)
			continue
		}
		args := append([]string{"check", "--isolated", "--no-cache", "--fix", "--select", code}, codes[code]...)
		safe.commands = append(safe.commands, borrow("ruff", ruffRelease, args...))
		unsafe.commands = append(unsafe.commands, borrow("ruff", ruffRelease, append(args, "--unsafe-fixes")...))
	}
	if len(layout) > 0 {
		args := []string{"--in-place", "--aggressive", "--select", strings.Join(layout, ",")}
		if limit := tooLong().FindStringSubmatch(a.output()); limit != nil {
			args = append(args, "--max-line-length", cmp.Or(limit[1:]...))
		}
		safe.commands = append(safe.commands, borrow("autopep8", autopep8Release, append(args, slices.Compact(slices.Sorted(slices.Values(laidOut)))...)...))
	}
	return []fixer{safe, unsafe}
}

var tooLong = lazy.Regexp(`line too long \(\d+ > (\d+)`)
