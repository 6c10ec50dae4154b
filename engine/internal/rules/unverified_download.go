package rules

import (
	"cmp"
	"path"
	"slices"
	"sort"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unverifiedDownload = Rule{
	ID: "unverified-download", Agent: record.SupplyChain,
	Title:  "A download is run without being checked",
	Why:    "Whoever controls the server decides what runs in this job, and a transfer that is cut short runs half a script.",
	Advice: "Save it to a file, and check it against a hash in the repository before you run it.",
	Grading: "High over plain HTTP or with certificate checks off. Otherwise medium, or low for the official installers of toolchains. " +
		"A URL that names a commit, and a script that checks a hash or signature, are let pass.",
	step: checkDownloads,
}

// officialInstallers are hosts that a job trusts already, by using their toolchain.
var officialInstallers = []string{"sh.rustup.rs", "astral.sh", "install.python-poetry.org", "bootstrap.pypa.io", "get.pnpm.io", "bun.sh", "deno.land"}

func checkDownloads(p *pass, step *flow.Step) {
	if !containsAny(step.Run.Text(), "curl", "wget", "iwr", "irm", "Invoke-") {
		return
	}
	for _, c := range step.Commands() {
		if !oneOf(c.Program, "curl", "wget", "iwr", "irm", "Invoke-WebRequest", "Invoke-RestMethod") {
			continue
		}
		url := urlOf(c)
		isNeverRun := !isPipedToShell(step.Script, c) && !isRunLater(step, c, url)
		if namesCommit(url) || isLocalHost(hostOf(url)) || isNeverRun {
			continue
		}
		h := hit{
			at: step.Script.Pos(c.Stmt.Pos()), severity: record.Medium, subject: hostOf(url), exposes: true,
			message: "What " + code(cmp.Or(hostOf(url), url, "the server")) + " sends is run, and nothing checks it.",
		}
		switch {
		case isPlaintext(url) && strings.Contains(hostOf(url), "."), c.Has("-k", "--insecure", "--no-check-certificate"):
			h.severity, h.message = record.High, h.message+" The connection is not authenticated."
		case slices.Contains(officialInstallers, hostOf(url)):
			h.severity = record.Low
		}
		p.report(h)
	}
}

func urlOf(c *shell.Command) string {
	for _, mark := range []string{"://", "$"} {
		if i := slices.IndexFunc(c.Args, func(arg string) bool { return strings.Contains(arg, mark) && !strings.Contains(arg, ": ") }); i >= 0 {
			return c.Args[i]
		}
	}
	return ""
}

func isInterpreter(c *shell.Command) bool {
	return c != nil && oneOf(c.Program, "sh", "bash", "zsh", "dash", "python", "perl", "ruby", "node", "php", "pwsh", "iex", "Invoke-Expression", "source", ".", "eval")
}

// isPipedToShell holds for `curl | sh`, `sh <(curl)` and `sh -c "$(curl)"`.
func isPipedToShell(script *shell.Script, download *shell.Command) bool {
	found := false
	for _, top := range stmtsAround(script, int(download.Stmt.Pos().Offset())) {
		syntax.Walk(top, func(n syntax.Node) bool {
			stmt, ok := n.(*syntax.Stmt)
			if !ok || found {
				return !found
			}
			if stages := shell.Pipeline(stmt); len(stages) > 1 && stages[0] == download.Stmt {
				found = slices.ContainsFunc(stages, func(stage *syntax.Stmt) bool { return runsInput(script.Command(stage)) })
			} else if c := script.Command(stmt); isInterpreter(c) {
				first := slices.IndexFunc(c.Args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
				found = first >= 0 && slices.Contains(script.Within(c.Words[first]), download)
			}
			return true
		})
	}
	return found
}

// stmtsAround returns the outermost statements that may hold a byte of a script. A here-document's
// text follows its line, and so may belong to any statement that ends on that line.
func stmtsAround(script *shell.Script, offset int) []*syntax.Stmt {
	stmts := script.Stmts
	end := sort.Search(len(stmts), func(i int) bool { return int(stmts[i].Pos().Offset()) > offset })
	start := max(0, end-1)
	for start > 0 && stmts[start-1].End().Line() >= stmts[start].Pos().Line() {
		start--
	}
	return stmts[start:end]
}

// runsInput reports whether an interpreter takes its program, and not its data, from standard input.
func runsInput(c *shell.Command) bool {
	if !isInterpreter(c) {
		return false
	}
	namesInput := c.Has("-s", "-", "--", "/dev/stdin") && !c.Has("-c", "-e")
	return namesInput || len(c.Operands()) == 0
}

// isRunLater holds when the file that a download saves is run before anything has checked it.
func isRunLater(step *flow.Step, download *shell.Command, url string) bool {
	// A download can be saved in other ways too, such as through tee, and then most likely keeps its name.
	saved := cmp.Or(step.Script.SavedAs(download, url), path.Base(url))
	scripts := [][]*shell.Command{step.Commands()[slices.Index(step.Commands(), download)+1:]}
	for _, later := range stepsAfter(step) {
		scripts = append(scripts, later.Commands())
	}
	for _, commands := range scripts {
		for _, c := range commands {
			if containsAny(c.Program, "sum", "gpg", "cosign", "minisign", "slsa-verifier", "Get-FileHash") || c.Has("verify", "dgst") {
				return false
			}
			if file, _ := executed(c); file != "" && path.Clean(file) == path.Clean(saved) {
				return true
			}
		}
	}
	return false
}
