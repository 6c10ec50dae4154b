package flow

import (
	"slices"
	"strings"
)

var (
	pullEvents = []string{"pull_request", "pull_request_target", "pull_request_review", "pull_request_review_comment"}
	// privilegedEvents can be fired by anyone, yet run with the repository's token and secrets.
	privilegedEvents = []string{
		"pull_request_target", "issues", "issue_comment", "discussion", "discussion_comment",
		"workflow_run", "commit_comment", "gollum", "fork", "watch",
	}
)

// payload is an object of the event, and the fields of it that an outsider writes.
type payload struct {
	events []string
	// line and text are the fields that cannot and can hold a line end.
	line, text string
	byActor    bool
}

const commitFields = "message author.name author.email committer.name committer.email added modified removed"

var payloads = map[string]payload{
	"issue": {events: []string{"issues", "issue_comment"}, line: "title", text: "body"},
	"pull_request": {
		events: pullEvents, text: "body",
		line: "title head.ref head.label head.repo.default_branch head.repo.description head.repo.homepage",
	},
	"comment": {
		events: []string{"issue_comment", "pull_request_review_comment", "discussion_comment", "commit_comment"},
		text:   "body path diff_hunk", byActor: true,
	},
	"review":      {events: []string{"pull_request_review"}, text: "body", byActor: true},
	"discussion":  {events: []string{"discussion", "discussion_comment"}, line: "title", text: "body"},
	"answer":      {events: []string{"discussion"}, text: "body"},
	"changes":     {line: "title.from", text: "body.from"},
	"commits":     {events: []string{"push"}, text: commitFields},
	"head_commit": {events: []string{"push"}, text: commitFields},
	"merge_group": {events: []string{"merge_group"}, text: "head_commit.message head_commit.author.name head_commit.author.email"},
	"pages":       {events: []string{"gollum"}, line: "page_name title", text: "summary"},
	"forkee":      {events: []string{"fork"}, line: "description homepage default_branch"},
	"check_suite": {events: []string{"check_suite"}, line: "head_branch", text: "head_commit.message"},
	"workflow_run": {
		events: []string{"workflow_run"},
		line:   "head_branch display_title head_repository.description pull_requests.head.ref",
		text: "head_commit.message head_commit.author.name head_commit.author.email " +
			"head_commit.committer.name head_commit.committer.email",
	},
}

// eventMarks are the fields that point at a pull request's code.
var eventMarks = map[string]Mark{
	"number": PullNumber, "issue.number": PullNumber, "pull_request.number": PullNumber,
	"workflow_run.pull_requests.number": PullNumber,
	"pull_request.head.sha":             ForkCommit, "pull_request.merge_commit_sha": ForkCommit, "after": ForkCommit,
	"workflow_run.head_sha": ForkCommit, "workflow_run.head_commit.id": ForkCommit,
	"workflow_run.pull_requests.head.sha": ForkCommit,
	"pull_request.head.ref":               ForkBranch, "workflow_run.head_branch": ForkBranch,
	"workflow_run.pull_requests.head.ref": ForkBranch,
}

// insiderFields hold any text, but only from someone with write access.
var insiderFields = strings.Fields(`ref base_ref release.name release.body release.tag_name release.target_commitish
	label.name label.description issue.labels.name pull_request.labels.name pull_request.base.ref pull_request.base.label
	milestone.title milestone.description repository.description repository.homepage pusher.name pusher.email
	deployment.ref deployment.description deployment_status.description merge_group.head_ref merge_group.base_ref`)

// insiderContexts and safeContexts are fields of `github` outside the event.
var (
	insiderContexts = []string{"ref", "ref_name", "base_ref", "workflow_ref"}
	safeEndings     = strings.Fields(`id number sha url at login state action type count association conclusion status
		event attempt draft merged fork private full_name before after commits additions deletions files prerelease`)
)

// githubValue judges a path below `github`, without its array indexes.
func githubValue(path []string) Value {
	name := strings.Join(append([]string{"github"}, path...), ".")
	switch {
	case len(path) == 0, len(path) == 1 && path[0] == "event":
		return Value{Trust: Outsider, Origin: name}
	case path[0] == "event":
		v := eventValue(path[1:])
		v.Origin, v.Marks = name, eventMarks[strings.Join(path[1:], ".")]
		return v
	case path[0] == "head_ref":
		return Value{Trust: Outsider, Origin: name, Marks: ForkBranch, events: pullEvents[:2], oneLine: true}
	case slices.Contains(insiderContexts, path[0]):
		return Value{Trust: Insider, Origin: name}
	default:
		return Value{}
	}
}

func eventValue(path []string) Value {
	p, field := payloads[path[0]], strings.Join(path[1:], ".")
	// An object that holds an outsider's field is as bad as the field.
	holds := func(fields string) bool {
		for known := range strings.FieldsSeq(fields) {
			if field == "" || known == field || strings.HasPrefix(known, field+".") {
				return true
			}
		}
		return false
	}
	last := path[len(path)-1]
	switch {
	case holds(p.text) || holds(p.line):
		return Value{Trust: Outsider, events: p.events, byActor: p.byActor, oneLine: !holds(p.text)}
	case path[0] == "client_payload" || slices.Contains(insiderFields, strings.Join(path, ".")):
		return Value{Trust: Insider}
	case slices.Contains(safeEndings, last) || slices.Contains(safeEndings, last[strings.LastIndexByte(last, '_')+1:]):
		return Value{}
	default:
		return opaque
	}
}

// RunnerVariable judges a variable that the platform itself sets.
func RunnerVariable(name string) Value {
	switch name {
	case "GITHUB_HEAD_REF", "GITHUB_REF", "GITHUB_REF_NAME", "GITHUB_BASE_REF":
		return githubValue([]string{strings.ToLower(strings.TrimPrefix(name, "GITHUB_"))})
	case "CI_MERGE_REQUEST_TITLE", "CI_MERGE_REQUEST_DESCRIPTION", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
		"CI_EXTERNAL_PULL_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_MESSAGE", "CI_COMMIT_TITLE", "CI_COMMIT_DESCRIPTION", "CI_COMMIT_AUTHOR":
		return Value{Trust: Outsider, Origin: name}
	case "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME", "CI_COMMIT_TAG", "CI_COMMIT_TAG_MESSAGE", "CI_MERGE_REQUEST_LABELS", "GITLAB_USER_NAME":
		return Value{Trust: Insider, Origin: name}
	default:
		return opaque
	}
}

// actionOutputs are the outputs of well-known actions that pass on an outsider's
// text, or point at a pull request's code. A star stands for every output.
var actionOutputs = map[string]map[string]Value{
	"xt0rted/pull-request-comment-branch":   {"head_ref": outsiderBranch, "head_sha": {Marks: ForkBranch}},
	"alessbell/pull-request-comment-branch": {"head_ref": outsiderBranch, "head_sha": {Marks: ForkBranch}},
	"gotson/pull-request-comment-branch":    {"head_ref": outsiderBranch, "head_sha": {Marks: ForkBranch}},
	"eficode/resolve-pr-refs":               {"head_ref": outsiderBranch},
	"potiuk/get-workflow-origin":            {"sourceheadbranch": outsiderBranch, "sourceheadsha": {Marks: ForkCommit}},
	"tj-actions/branch-names":               {"head_ref_branch": outsiderBranch, "current_branch": outsiderBranch},
	"peter-evans/find-comment":              {"comment-body": {Trust: Outsider}},
	"stefanbuck/github-issue-parser":        {"*": {Trust: Outsider}},
	"issue-ops/parser":                      {"*": {Trust: Outsider}},
	"jitterbit/get-changed-files":           {"*": {Trust: Outsider}},
	"khan/pull-request-comment-trigger":     {"comment_body": {Trust: Outsider, byActor: true}},
}

var outsiderBranch = Value{Trust: Outsider, Marks: ForkBranch, oneLine: true}

// relays are the actions whose outputs are cut from one of their inputs.
var relays = map[string]string{
	"actions-ecosystem/action-regex-match": "text", "kaisugi/action-regex-match": "text",
	"mad9000/actions-find-and-replace-string": "source", "frabert/replace-string-action": "string",
	"jungwinter/split": "msg", "winterjung/split": "msg", "aszc/change-string-case-action": "string",
}
