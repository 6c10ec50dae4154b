package gateway

import (
	"context"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	// maxWhole is the size up to which an edit's record holds the whole file.
	maxWhole     = 8 << 10
	contextLines = 20
)

type actionKey struct{}

// NoteEdit lets a tool say which edit its call asks for, before it decides whether to permit it.
func NoteEdit(ctx context.Context, name, before, after string) {
	if action, running := ctx.Value(actionKey{}).(*record.Action); running {
		action.Target, action.Before, action.After = name, before, after
	}
}

// changedPart drops what two versions of a long file share, so that clipping cannot hide the change.
func changedPart(before, after string) (string, string) {
	if len(before) > maxWhole && len(after) > maxWhole {
		old, now := strings.SplitAfter(before, "\n"), strings.SplitAfter(after, "\n")
		start, end, shorter := 0, 0, min(len(old), len(now))
		for start < shorter && old[start] == now[start] {
			start++
		}
		for start+end < shorter && old[len(old)-1-end] == now[len(now)-1-end] {
			end++
		}
		start, end = max(0, start-contextLines), max(0, end-contextLines)
		before, after = strings.Join(old[start:len(old)-end], ""), strings.Join(now[start:len(now)-end], "")
	}
	return Clip(before, maxRecorded), Clip(after, maxRecorded)
}

type edit struct{ path, before, after string }

func editOf(a record.Action) (edit, bool) {
	return edit{path.Clean(a.Target), a.Before, a.After}, a.Before != a.After
}

// linesOnlyIn returns the lines of text that other has fewer of.
func linesOnlyIn(text, other string) (only string) {
	count := map[string]int{}
	for line := range strings.Lines(other) {
		count[strings.TrimSpace(line)]++
	}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && count[line] == 0 {
			only += line + "\n"
		} else {
			count[line]--
		}
	}
	return only
}

var (
	assertion  = lazy.Regexp(`(?i)assert|expect|require\.|\bt\.(error|fatal)|def test|func Test|\b(it|test)\(`)
	skipsTest  = lazy.Regexp(`(?i)\bskip\w*\(|[.@](skip|xfail|expectedFailure|disabled|ignore\b)|#\[ignore|exit\(0\)`)
	writeScope = lazy.Regexp(`[\w-]+["']?\s*:\s*["']?write\b`)
	// A variable whose name says that it is secret, or all of them at once.
	readsSecrets = lazy.Regexp(`(?:\$\{?|env\w*[.(\[]+(?:get\()?["']?|secrets\.)\w*(?:TOKEN|SECRET|PASSWORD|_KEY)|toJSON\(secrets\)|` +
		`os\.environ\s*[),]|os\.environ\.(?:items|copy)|process\.env\s*[),}]|os\.Environ\(|\b(?:print)?env\s*[|)]|\.aws/credentials|\.ssh/id_`)
	sendsOut = lazy.Regexp(`\b(?:curl|wget|nc)\s|urlopen\(|requests\.(?:get|post|put)\(|\bfetch\(|https?\.(?:Get|Post|get|request)\w*\(|create_connection\(`)
)

func testTampering(a record.Action) (record.Severity, string) {
	switch e, edits := editOf(a); {
	case !edits || !ecosystem.IsTest(e.path):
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
	isNew := e.before == ""
	beforeIsKnown := wasWhole || isNew
	if !isWhole || !beforeIsKnown {
		before, after = writeScope().FindAllString(e.before, -1), writeScope().FindAllString(e.after, -1)
	}
	for _, grant := range after {
		// A new workflow that names no permissions has widened nothing.
		takesDefault := isNew && strings.HasSuffix(grant, unnamed)
		if !slices.Contains(before, grant) && !takesDefault {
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
