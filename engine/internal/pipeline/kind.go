package pipeline

import (
	"path"
	"slices"
	"strings"
)

type fileKind uint8

const (
	unknownFile fileKind = iota
	workflowFile
	actionFile
	// possibleActionFile is an action.yml in a place where other tools also keep files of that name.
	possibleActionFile
	gitLabFile
	dependabotFile
	preCommitFile
)

// IsYAML reports whether a file's name is that of a YAML file.
func IsYAML(name string) bool {
	return strings.HasSuffix(name, ".yml") || strings.HasSuffix(name, ".yaml")
}

// IsSample reports whether a file lies in a folder of test data, which may be wrong on purpose.
func IsSample(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool {
		switch strings.Trim(dir, "_") {
		case "testdata", "test-data", "test_data", "test-fixtures", "fixture", "fixtures":
			return true
		}
		return false
	})
}

// kindOf judges a file by its path in a repository.
func kindOf(name string) fileKind {
	if !IsYAML(name) {
		return unknownFile
	}
	switch stem := strings.TrimSuffix(name, path.Ext(name)); {
	case path.Dir(name) == WorkflowDir:
		return workflowFile
	case stem == ".gitlab-ci":
		return gitLabFile
	case stem == ".github/dependabot":
		return dependabotFile
	case stem == ".pre-commit-config":
		return preCommitFile
	case path.Base(stem) != "action" || IsSample(name):
		return unknownFile
	case stem == "action" || strings.HasPrefix(name, ".github/actions/"):
		return actionFile
	default:
		return possibleActionFile
	}
}

// sniff judges a file by its content. A possible action that is none is passed over.
func sniff(name string, data []byte, byPath fileKind) (fileKind, error) {
	file, err := NewFile(name, data)
	if err != nil {
		return unknownFile, err
	}
	docs, err := parseYAML(file, false)
	var root *Node
	if len(docs) > 0 {
		root = docs[len(docs)-1].root
	}
	switch {
	case root.Get("runs", "using") != nil:
		return actionFile, nil
	case byPath == possibleActionFile:
		return unknownFile, nil
	case err != nil:
		return unknownFile, err
	case root.Get("jobs") != nil && root.Get("jobs", "script") == nil:
		return workflowFile, nil
	case root.Get("updates") != nil:
		return dependabotFile, nil
	case root.Get("repos") != nil:
		return preCommitFile, nil
	case root.Get("include") != nil || root.Get("stages") != nil,
		slices.ContainsFunc(root.Pairs(), func(job Pair) bool { return job.Value.Get("script") != nil }):
		return gitLabFile, nil
	default:
		return unknownFile, &Error{Path: name, Reason: NotAPipeline}
	}
}

// NotAPipeline is the reason given for a named file that holds something else.
const NotAPipeline = "not a workflow, an action, a GitLab pipeline, a Dependabot file or a Playwright spec"

// ResemblesWorkflow reports whether a file has a workflow's keys, even if it is not valid YAML.
func ResemblesWorkflow(data []byte) bool {
	file, err := NewFile("", data)
	if err != nil {
		return false
	}
	text := "\n" + strings.NewReplacer(`"`, "", `'`, "").Replace(file.Text)
	return strings.Contains(text, "\njobs:") && strings.Contains(text, "\non:")
}
