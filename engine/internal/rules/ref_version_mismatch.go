package rules

import (
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/record"
)

var refVersionMismatch = Rule{
	ID: "ref-version-mismatch", Agent: record.SupplyChain, Online: true,
	Title:   "The version in the comment is not the one that is pinned",
	Why:     "Reviewers and update bots go by the comment.",
	Advice:  "Correct the comment, or pin the commit that it names.",
	Grading: "Medium. A comment such as `v4` is right for any commit that is tagged `v4.x.y`. A missing comment is pedantic.",
	uses:    checkVersionComment,
}

func checkVersionComment(p *pass, uses *pipeline.Uses) {
	claimed := versionComment(uses)
	nothingToCompare := claimed == "" && !p.Settings.Audit.Pedantic
	if !uses.Pinned() || nothingToCompare {
		return
	}
	refs, ok := p.online.refs(p.rule.ID, uses)
	if !ok {
		return
	}
	commit, ok := p.online.commit(p.rule.ID, uses, refs)
	actual, version := bestTag(refs, commit), strings.TrimPrefix(claimed, "v")
	for tag, target := range refs.Tags {
		tag = strings.TrimPrefix(tag, "v")
		isThatVersion := tag == version || strings.HasPrefix(tag, version+".")
		if target == commit && isThatVersion {
			return
		}
	}
	h := hit{at: uses.Node.Pos, severity: record.Medium, subject: uses.Name()}
	switch {
	case !ok, actual == "" && strings.Count(claimed, ".") < 2, actual == "" && refs.Truncated:
		return // a moving tag may have pointed here once
	case claimed == "":
		h.severity, h.message = record.Low, "No comment says that this commit is "+code(actual)+"."
	case actual == "":
		h.message = "The comment says " + code(claimed) + ", but no tag points at this commit."
	default:
		h.message = "The comment says " + code(claimed) + ", but this commit is " + code(actual) + "."
		file, line := uses.Node.File, uses.Node.File.Line(uses.Node.Line)
		start := pipeline.Pos{File: file, Line: uses.Node.Line, Column: 1}.Offset() + strings.LastIndex(line, claimed)
		h.fix = edit.Fix(edit.ReplaceText(file.PosOf(start), claimed, actual))
	}
	p.report(h)
}
