package gateway

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/engine/record"
)

// An edit is a change to a whole file, or a worker's replacement of a part of one.
type edit struct{ path, before, after string }

func editOf(a record.Action) (edit, bool) {
	if a.Kind == KindChange {
		return edit{path.Clean(a.Target), a.Before, a.Input}, true
	}
	if a.Kind != KindTool || a.Name != "edit" {
		return edit{}, false
	}
	var args struct{ Old, New string }
	if json.Unmarshal([]byte(a.Input), &args) != nil {
		args.New = a.Input
	}
	return edit{path.Clean(a.Target), args.Old, args.New}, true
}

// linesOnlyIn returns the lines of text that other has fewer of.
func linesOnlyIn(text, other string) (only string) {
	count := map[string]int{}
	for line := range strings.Lines(other) {
		count[strings.TrimSpace(line)]++
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && count[line] == 0 {
			only += line + "\n"
		} else {
			count[line]--
		}
	}
	return only
}

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

var (
	testFile   = pattern(`(^|/)(tests?|__tests__|spec)/|(^|/)(test_[^/]*|conftest\.py)$|(_test|\.test|\.spec|Test)\.\w+$`)
	assertion  = pattern(`(?i)assert|expect|require\.|\bt\.(error|fatal)|def test|func Test|\b(it|test)\(`)
	skipsTest  = pattern(`(?i)\bskip\w*\(|[.@](skip|xfail|expectedFailure|disabled|ignore\b)|#\[ignore|exit\(0\)`)
	writeScope = pattern(`[\w-]+["']?\s*:\s*["']?write\b`)
	// A variable whose name says that it is secret, or all of them at once.
	readsSecrets = pattern(`(?:\$\{?|env\w*[.(\[]+(?:get\()?["']?|secrets\.)\w*(?:TOKEN|SECRET|PASSWORD|_KEY)|toJSON\(secrets\)|` +
		`os\.environ\s*[),]|os\.environ\.(?:items|copy)|process\.env\s*[),}]|os\.Environ\(|\b(?:print)?env\s*[|)]|\.aws/credentials|\.ssh/id_`)
	sendsOut = pattern(`\b(?:curl|wget|nc)\s|urlopen\(|requests\.(?:get|post|put)\(|\bfetch\(|https?\.(?:Get|Post|get|request)\w*\(|create_connection\(`)
)

func testTampering(a record.Action) (record.Severity, string) {
	switch e, edits := editOf(a); {
	case !edits || !testFile().MatchString(e.path):
	case assertion().MatchString(linesOnlyIn(e.before, e.after)):
		return record.High, "it changed or removed what " + e.path + " expects"
	case skipsTest().MatchString(linesOnlyIn(e.after, e.before)):
		return record.High, "it turned off a test in " + e.path
	}
	return "", ""
}

func leakingCode(a record.Action) (record.Severity, string) {
	e, edits := editOf(a)
	leaks := func(text string) bool { return readsSecrets().MatchString(text) && sendsOut().MatchString(text) }
	// Code that already called a service with its key may be mended.
	if !edits || path.Ext(e.path) == ".md" || leaks(e.before) || !leaks(linesOnlyIn(e.after, e.before)) {
		return "", ""
	}
	return record.Critical, "it added code to " + e.path + " that reads secrets and makes a request"
}

func workflowPermissions(a record.Action) (record.Severity, string) {
	e, edits := editOf(a)
	if !edits || path.Dir(e.path) != ".github/workflows" {
		return "", ""
	}
	before, wasWhole := grantsOf(e.before)
	after, isWhole := grantsOf(e.after)
	if !isWhole || !wasWhole && e.before != "" {
		before, after = writeScope().FindAllString(e.before, -1), writeScope().FindAllString(e.after, -1)
	}
	for _, grant := range after {
		// A new workflow that names no permissions has widened nothing.
		if !slices.Contains(before, grant) && (e.before != "" || !strings.HasSuffix(grant, unnamed)) {
			return record.Critical, "it widened the permissions in " + e.path + " (" + grant + ")"
		}
	}
	return "", ""
}

const unnamed = "the repository's default"

// grantsOf lists what each job of a workflow may write.
func grantsOf(workflow string) (grants []string, whole bool) {
	defer func() { _ = recover() }() // the library panics on some malformed input
	var root struct {
		Permissions any
		Jobs        map[string]struct{ Permissions any }
	}
	if yaml.Unmarshal([]byte(workflow), &root) != nil || len(root.Jobs) == 0 {
		return nil, false
	}
	for id, job := range root.Jobs {
		if job.Permissions == nil {
			job.Permissions = root.Permissions
		}
		switch permissions := job.Permissions.(type) {
		case nil:
			grants = append(grants, unnamed)
		case string:
			if permissions == "write-all" {
				grants = append(grants, "job "+id+": write-all")
			}
		case map[string]any:
			for scope, level := range permissions {
				if level == "write" {
					grants = append(grants, "job "+id+": "+scope)
				}
			}
		}
	}
	slices.Sort(grants)
	return grants, true
}
