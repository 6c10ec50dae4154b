package flow

import (
	"regexp"
	"strings"
	"sync"
)

// A github-script is followed line by line, and only where a value is passed on
// whole: into a variable, an output, the environment or the script's result.
var javaScript = sync.OnceValue(func() (patterns struct{ declare, export, name *regexp.Regexp }) {
	patterns.declare = regexp.MustCompile(`^(?:const|let|var)\s+(\w+)\s*=\s*(.*)`)
	patterns.export = regexp.MustCompile(`^core\.(setOutput|exportVariable)\(\s*['"]([\w-]+)['"]\s*,\s*(.*)\)`)
	patterns.name = regexp.MustCompile(`^([\w.?]+?)(?:\.(?:trim|toLowerCase|toUpperCase|toString)\(\))*(?:\s*(?:\|\||\?\?).*)?$`)
	return patterns
})

func (w *stepWalk) runJavaScript(step *Step, outputs values) {
	script := step.With.Get("script")
	if strings.Contains(script.Text(), "downloadArtifact") && step.Events.Has("workflow_run") {
		w.zipped = true
	}
	if step.ID == "" && !strings.Contains(script.Text(), "exportVariable") {
		return
	}
	variables, offset := values{}, 0
	for line := range strings.Lines(script.Text()) {
		sink := Sink{Into: "GITHUB_OUTPUT", Name: "result", Delimited: true, node: script, offset: offset}
		offset += len(line)
		line = strings.TrimSuffix(strings.TrimSpace(line), ";")
		if declared := javaScript().declare.FindStringSubmatch(line); declared != nil {
			variables[declared[1]] = javaScriptValue(step, declared[2], variables).through(script, sink.offset, declared[1])
			continue
		}
		source, returned := strings.CutPrefix(line, "return ")
		if call := javaScript().export.FindStringSubmatch(line); call != nil {
			sink.Name, source = call[2], call[3]
			if call[1] == "exportVariable" {
				sink.Into = "GITHUB_ENV"
			}
		} else if !returned {
			continue
		}
		sink.Value = javaScriptValue(step, source, variables)
		w.export(step, outputs, sink)
	}
}

func javaScriptValue(step *Step, source string, variables values) Value {
	match := javaScript().name.FindStringSubmatch(source)
	if match == nil {
		return opaque
	}
	name := strings.ReplaceAll(match[1], "?", "")
	if field, ok := strings.CutPrefix(name, "context.payload."); ok {
		return step.Scope.available(githubValue(strings.Split("event."+field, ".")))
	}
	if variable, ok := strings.CutPrefix(name, "process.env."); ok {
		v, _ := step.Scope.Env(variable)
		return v
	}
	if strings.HasSuffix(name, ".head.sha") || strings.HasSuffix(name, ".head.ref") {
		if first, _, _ := strings.Cut(name, "."); variables[first].events != nil {
			return step.Scope.available(githubValue([]string{"event", "pull_request", "head", name[len(name)-3:]}))
		}
		return pullField(name)
	}
	return variables.get([]string{name})
}
