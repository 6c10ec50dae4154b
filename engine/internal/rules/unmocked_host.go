package rules

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unmockedHost = Rule{
	ID: "unmocked-host", Agent: record.Network,
	Title:   "A browser test depends on an outside host",
	Why:     "When that host is slow, down or changed, the test fails though nothing here is wrong.",
	Advice:  "Answer the request with `page.route`, or test against a server that the job starts.",
	Grading: "Low, once for each host in a file. A file that routes requests for the host, or by a pattern that could match it, is let pass.",
	spec: func(p *pass, spec *playwright.Spec) {
		seen := map[string]bool{}
		for _, call := range spec.Calls {
			requests := call.Method() == "goto" || call.Callee == "fetch" ||
				hasWord(call.Callee, "request") && oneOf(call.Method(), "get", "post", "put", "patch", "delete", "head", "fetch")
			if !requests || len(call.Args) == 0 || !call.Args[0].IsString || !strings.HasPrefix(call.Args[0].Text, "http") {
				continue
			}
			host := hostOf(call.Args[0].Text)
			if seen[host] || !isOutside(host) || isRouted(spec, call.Args[0].Text) {
				continue
			}
			seen[host] = true
			p.report(hit{at: call.Pos(), severity: record.Low, subject: host, message: "The test reaches " + code(host) + ", and nothing answers for it."})
		}
	},
}

func isOutside(host string) bool {
	return strings.Contains(host, ".") && !isLocalHost(host) && !strings.Contains(host, "{") &&
		!oneOf(path.Ext(host), ".", ".test", ".local", ".invalid", ".internal")
}

func isRouted(spec *playwright.Spec, url string) bool {
	return slices.ContainsFunc(spec.Calls, func(call *playwright.Call) bool {
		if oneOf(call.Method(), "routeFromHAR", "route_from_har") {
			return true
		}
		if call.Method() != "route" || len(call.Args) == 0 {
			return false
		}
		pattern := call.Args[0]
		return !pattern.IsString || strings.Contains(pattern.Text, hostOf(url)) ||
			doublestar.MatchUnvalidated(pattern.Text, url) || doublestar.MatchUnvalidated(pattern.Text, url+"/")
	})
}
