package rules

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var artipacked = Rule{
	ID: "artipacked", Agent: record.SupplyChain,
	Title:  "Checkout leaves its token on disk",
	Why:    "Every later step can read the token, and an artifact that includes `.git` publishes it.",
	Advice: "Set `persist-credentials: false`, or `true` where a later step needs git to sign in.",
	Grading: "High when a later step uploads the checkout with its hidden files, before version 6 of checkout. Otherwise low. " +
		"`--fix` leaves alone a job in which a later step may need the credential.",
	step: checkArtipacked,
}

func checkArtipacked(p *pass, step *flow.Step) {
	persist := step.With.Get("persist-credentials")
	dropsToken := persist != nil && !persist.IsTrue()
	if step.Uses.Name() != "actions/checkout" || dropsToken {
		return
	}
	later := stepsAfter(step)
	dir := flow.WorkspacePath(step.With.Get("path").Text())
	upload := slices.IndexFunc(later, func(s *flow.Step) bool { return uploadsGitFolder(s, dir) })
	if version := majorVersion(step.Uses); upload >= 0 && version < 6 {
		p.report(hit{
			at: step.Uses.Node.Pos, severity: severityIf(version > 0, record.High, record.Medium), subject: "upload", exposes: true,
			message: fmt.Sprintf("The token is saved in `.git/config`, and the step on line %d uploads that folder.", later[upload].Line),
		})
		return
	}
	if persist != nil {
		return
	}
	h := hit{at: step.Uses.Node.Pos, severity: record.Low, subject: "persist", message: "`persist-credentials` is not set, so the token stays on disk."}
	if step.Action == nil && step.With.Get("token") == nil && step.With.Get("ssh-key") == nil && !step.Job.WriteToken() &&
		!slices.ContainsFunc(later, p.mayNeedCredential) {
		h.fix = edit.Fix(edit.AddInto(step.Node, "with", "uses", "persist-credentials: false"))
	}
	p.report(h)
}

func uploadsGitFolder(step *flow.Step, checkout string) bool {
	version, paths := majorVersion(step.Uses), step.With.Get("path").Text()
	hiddenByDefault := 0 < version && version < 3
	hidden := step.With.Get("include-hidden-files").IsTrue() || hiddenByDefault
	excludesGit := strings.Contains(paths, "!") && strings.Contains(paths, ".git")
	if step.Uses.Name() != "actions/upload-artifact" || !hidden || excludesGit {
		return false
	}
	for line := range strings.Lines(paths) {
		dir := flow.WorkspacePath(strings.TrimRight(strings.TrimSpace(line), "*"))
		holdsGitFolder := dir == "" || dir == checkout || dir == ".." || dir == path.Join(checkout, ".git")
		if strings.TrimSpace(line) != "" && holdsGitFolder {
			return true
		}
	}
	return false
}

func (p *pass) mayNeedCredential(step *flow.Step) bool {
	if step.Uses != nil {
		return !step.Followed && step.Uses.Owner != "actions" && !containsAny(step.Uses.Name(), "setup", "cache", "toolchain", "install")
	}
	return p.mayUseGit(step.Run.Value, map[string]bool{})
}

// maxScriptsRead bounds the scripts that one step is followed into.
const maxScriptsRead = 20

var scriptName = lazy.Regexp(`[\w./-]*\w\.(?:sh|bash|py|[cm]?js|ts|rb|pl|ps1)\b|[\w.-]*(?:/[\w.-]+)+|\bmake\b`)

// mayUseGit also reads the repository's scripts that a text names, and the makefile if it starts make.
func (p *pass) mayUseGit(text string, read map[string]bool) bool {
	if hasWord(text, "git", "gh", "release", "deploy", "publish", "push") {
		return true
	}
	return slices.ContainsFunc(scriptName().FindAllString(text, -1), func(name string) bool {
		if name = path.Clean(name); name == "make" {
			name = "Makefile"
		}
		if read[name] || len(read) == maxScriptsRead {
			return false
		}
		read[name] = true
		script, _ := pipeline.ReadFile(p.FS, name) // most such words are no file
		return p.mayUseGit(string(script), read)
	})
}

// majorVersion reads an action's version from its ref, or from the comment beside its hash. It is 0 when unknown.
func majorVersion(uses *pipeline.Uses) int {
	if uses == nil {
		return 0
	}
	version := uses.Ref
	if uses.Pinned() {
		version = versionComment(uses)
	}
	major, _, _ := strings.Cut(strings.TrimPrefix(version, "v"), ".")
	number, _ := strconv.Atoi(major)
	return number
}

// versionComment returns the version in the comment after a reference, such as `# v4.2.2` or `# tag=v4`.
func versionComment(uses *pipeline.Uses) string {
	_, comment, _ := strings.Cut(uses.Node.File.Line(uses.Node.Line), " #")
	for word := range strings.FieldsSeq(comment) {
		word = word[strings.LastIndexAny(word, "=@")+1:]
		if digits := strings.TrimPrefix(word, "v"); digits != "" && '0' <= digits[0] && digits[0] <= '9' && (digits != word || strings.Contains(word, ".")) {
			return strings.TrimRight(word, ",;")
		}
	}
	return ""
}
