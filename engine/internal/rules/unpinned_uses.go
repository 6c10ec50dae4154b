package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/rules/flow"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unpinnedUses = Rule{
	ID: "unpinned-uses", Agent: record.SupplyChain,
	Title:  "Code from another repository is not pinned to a commit",
	Why:    "Whoever controls a tag or branch can move it, and their code then runs with this job's token and secrets.",
	Advice: "Pin it to a full commit hash, with the version in a comment.",
	Grading: "High for a third party's code that follows a branch and is handed a secret that publishes, signs or deploys. " +
		"Medium for a third party's code that follows a branch or runs beside secrets or a write token, else low. " +
		"GitHub and the repository's own owner are no third party. The command line takes the owner from the remote called origin. " +
		"On GitLab it covers `include` of a project, a component or a URL. `audit.trusted_uses` exempts actions. " +
		"With a token, `--fix` pins tags.",
	uses: checkUsesPinned, workflow: checkIncludesPinned,
}

func checkUsesPinned(p *pass, uses *pipeline.Uses) {
	// The SLSA builders can be verified only when they are called by tag.
	if uses.Pinned() || matchesUses(p.Settings.Audit.TrustedUses, uses) || repoOf(uses) == "slsa-framework/slsa-github-generator" {
		return
	}
	onBranch := isBranchName(uses.Ref) || p.isKnownBranch(uses)
	isRisky := (holdsPower(p.job) || onBranch) && p.isThirdParty(uses)
	h := hit{
		at: uses.Node.Pos, subject: uses.Name(), fix: pinFix(p, uses),
		severity: severityIf(isRisky, record.Medium, record.Low),
		message:  code(uses.Node.Value) + " is not pinned to a commit.",
	}
	if secret := releaseSecretOf(p); isRisky && onBranch && secret != "" {
		h.severity, h.exposes = record.High, true
		h.message = code(uses.Node.Value) + " follows a branch, and is handed " + code(secret) + "."
	}
	p.report(h)
}

// isThirdParty is false for the code of GitHub and of the repository's own owner, who are trusted with its secrets anyway.
func (p *pass) isThirdParty(uses *pipeline.Uses) bool {
	owner := strings.ToLower(uses.Owner)
	if oneOf(owner, "actions", "github") {
		return false
	}
	return p.Repository == nil || !strings.HasPrefix(strings.ToLower(p.Repository()), owner+"/")
}

func (p *pass) isKnownBranch(uses *pipeline.Uses) bool {
	refs, _ := p.online.refs("", uses)
	// Many actions keep a branch for each major version, which is no more a moving one than such a tag is.
	return refs.Branches[uses.Ref] != "" && !strings.ContainsAny(uses.Ref, "0123456789")
}

// releaseSecretOf names a secret that the step or calling job in hand is given, and that can publish, sign or deploy.
func releaseSecretOf(p *pass) string {
	holder, isRelease := p.job.Node, false
	if p.step != nil {
		holder, isRelease = p.step.Node, publishesRelease(p.step.Step)
	}
	isRelease = isRelease || hasWord(holder.Get("uses").Text(), "publish", "release", "deploy", "sign")
	if isRelease && holder.Get("secrets").Text() == "inherit" {
		return "secrets: inherit"
	}
	for _, name := range flow.Names(holder) {
		secret, isSecret := strings.CutPrefix(name, "secrets.")
		isStored := isSecret && secret != "github_token"
		namesRelease := containsAny(secret, "pypi", "npm", "cargo", "crates", "rubygems", "gem_", "nuget", "maven", "ossrh", "sonatype", "twine",
			"docker", "registry", "gpg", "sign", "publish", "release", "deploy")
		if isStored && (isRelease || namesRelease) {
			return "secrets." + strings.ToUpper(secret)
		}
	}
	return ""
}

func isBranchName(ref string) bool {
	return oneOf(ref, "", "main", "master", "develop", "dev", "trunk", "HEAD", "latest", "~latest")
}

// pinFix pins a version's tag. Other refs are left, since some actions take the ref as an input.
func pinFix(p *pass, uses *pipeline.Uses) *record.Fix {
	if p.online == nil {
		return nil
	}
	node := uses.Node
	refs, _ := p.online.refs("", uses)
	commit := refs.Tags[uses.Ref]
	if _, err := semver.NewVersion(uses.Ref); err != nil || !pipeline.IsCommit(commit) || refs.Branches[uses.Ref] != "" {
		return nil
	}
	fix := edit.Fix(edit.ReplaceValue(node, strings.TrimSuffix(node.Value, uses.Ref)+commit))
	if fix != nil && strings.HasSuffix(strings.TrimRight(fix.Text, `"' `), commit) {
		fix.Text += " # " + bestTag(refs, commit)
	}
	return fix
}

func checkIncludesPinned(p *pass, w *pipeline.Workflow) {
	for _, include := range w.Includes {
		project, component, remote := include.Get("project"), include.Get("component"), cmp.Or(include.Get("remote"), include)
		var node *pipeline.Node
		var name, ref, advice string
		switch {
		case project != nil:
			node, name, ref = cmp.Or(include.Get("ref"), project), project.Value, include.Get("ref").Text()
			advice = "Set `ref` to a full commit hash."
		case component != nil:
			node = component
			name, ref, _ = strings.Cut(component.Value, "@")
		case strings.Contains(remote.Text(), "://") && include.Get("integrity") == nil && !namesCommit(remote.Value):
			node, name, advice = remote, remote.Value, "Add `integrity`, or use a URL that names a commit."
		}
		if node != nil && !pipeline.IsCommit(ref) && !strings.Contains(ref, "$") {
			p.report(hit{
				at: node.Pos, severity: severityIf(isBranchName(ref), record.Medium, record.Low), subject: name, advice: advice,
				message: "The include of " + code(name) + " is not pinned to a commit.",
			})
		}
	}
}

// namesCommit reports whether a URL has a commit hash among its parts.
func namesCommit(url string) bool { return slices.ContainsFunc(wordsOf(url), pipeline.IsCommit) }
