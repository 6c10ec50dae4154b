package rules

import (
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline/edit"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/playwright"
	"github.com/pipeproof/pipeproof/engine/record"
)

var unawaitedAssertion = Rule{
	ID: "unawaited-assertion", Agent: record.FalseGreen,
	Title:   "An assertion is not awaited",
	Why:     "The test goes on, and may end, before the assertion has an answer. It then passes or fails by chance.",
	Advice:  "Put `await` in front of it.",
	Grading: "Medium. Only Playwright's retrying assertions count, and in Python only those of its async API.",
	spec: func(p *pass, spec *playwright.Spec) {
		if spec.IsPython() && !strings.Contains(spec.File.Text, "playwright.async_api") {
			return
		}
		for _, call := range spec.Calls {
			isSynchronous := spec.IsPython() && !call.Async
			if !call.Dropped || !returnsPromise(call) || isSynchronous {
				continue
			}
			h := hit{at: call.Start(), severity: record.Medium, subject: call.Test + " " + call.Callee, message: "Nothing waits for " + code(call.Method()) + "."}
			if call.Async {
				h.fix = edit.Fix(edit.ReplaceText(h.at, "expect", "await expect"))
			}
			p.report(h)
		}
	},
}

var retryingMatchers = strings.Fields(`tobeattached tobechecked tobedisabled tobeeditable tobeempty tobeenabled tobefocused tobehidden
	tobeinviewport tobeok tobevisible tocontainclass tocontaintext tohaveaccessibledescription tohaveaccessiblename
	tohaveaccessibleerrormessage tohaveattribute tohaveclass tohavecount tohavecss tohaveid tohavejsproperty tohaverole
	tohavescreenshot tohavetext tohavetitle tohaveurl tohavevalue tohavevalues tomatchariasnapshot topass`)

func returnsPromise(call *playwright.Call) bool {
	if strings.HasPrefix(call.Callee, "expect.poll().") {
		return strings.HasPrefix(call.Method(), "to")
	}
	matcher := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(call.Method(), "not_"), "_", ""))
	asserts := strings.HasPrefix(call.Callee, "expect().") || strings.HasPrefix(call.Callee, "expect.soft().")
	return asserts && slices.Contains(retryingMatchers, matcher)
}
