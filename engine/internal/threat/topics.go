package threat

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A topic is a fault of pipelines that a threat can be about.
type topic struct {
	name string
	// kinds are the experiments that test it. Without any it can fail, but never pass.
	kinds, rules []string
	// signs must all be in one sentence.
	signs []*regexp.Regexp
}

// stems matches any of the alternatives at the start of a word.
func stems(alternatives string) *regexp.Regexp { return regexp.MustCompile(`\b(` + alternatives + `)`) }

func about(name, kinds, rules string, signs ...string) *topic {
	t := &topic{name: name, kinds: strings.Fields(kinds), rules: strings.Fields(rules)}
	for _, sign := range signs {
		t.signs = append(t.signs, stems(sign))
	}
	return t
}

const (
	jobWords   = `jobs?\b|steps?\b|builds?\b|pipeline|workflow|runner|tests?\b|ci\b`
	staysGreen = `(stays?|remains?|still|is|goes|shows?|reports?|reported as|false|falsely) (as )?(green|success|pass)|(pass|succeed|green)\w* (despite|although|even|anyway|regardless)`
)

var topics = sync.OnceValue(func() []*topic {
	return []*topic{
		about("a hidden failure", "failing-exit failing-test compile-error format-violation", "masked-exit-code",
			`(fail\w*|broken) (unit |integration )?(test|lint|check|build|step|command)|(test|lint\w*|check|build|step|command)s? (\w+ )?fail|exit (code|status)|false[- ]green`,
			`mask|swallow|ignor|hid(e|den|ing)|silent|suppress|unnoticed|lost\b|continue-on-error|pipefail|`+staysGreen),
		about("tests that do not run", "empty-run untested-folder broken-source", "no-tests-run untested-folder test-never-runs unnoticed-defect focused-test skipped-test",
			`(no|zero) tests? (\w+ )?(run|ran|executed|collected)|runs? (no|zero) tests?|tests? (\w+ ){0,4}(never|not) (run|executed|collected)|skipped tests?|tests? (are|is|get) (\w+ )?skipped`),
		about("an unsound gate", "failed-job", "unsound-gate",
			`required (status )?(check|job)|(merge|quality|ci) gate|gate job`, `skip|cancel|`+staysGreen),
		about("injection into a script", "injection", "template-injection github-env",
			`(script|command|template|expression|shell) injection|inject\w* (\w+ ){0,3}(commands?|shell|scripts?)\b|(title|branch name|commit message) .*(runs?|executed?) as (code|a command|shell)`),
		about("a hang", "hung-step", "missing-timeout",
			jobWords, `hang(s|ing)?\b|hung\b|(no|without an?|without|missing|lacks an?) time-? ?(out|limit)|runs? (forever|for ever|indefinitely)|never (ends|finishes)`),
		about("a fixed wait", "slow-start slow-backend", "fixed-wait",
			`sleeps?\b|fixed (wait|delay)|waitfortimeout|(slow to|slowly) start|starts? (up )?(slowly|late)|not (yet )?ready`, jobWords+`|race`),
		about("a slow machine", "squeezed-cpu", "speed-dependent-test",
			`(slow|busy|loaded|overloaded) (ci )?(runner|machine|cpu)|cpu (contention|starvation|throttl)`, `tests?\b|flak`),
		about("the clock", "other-zone other-date", "clock-dependent-test",
			`time ?zone|clock|current (date|time)|daylight saving|leap (year|day)`, `tests?\b`),
		about("an empty value", "empty-value missing-value", "unchecked-value",
			`(empty|unset|missing|blank|undefined) (\w+ )?(secret|variable|env\b|input|output)|(secret|variable|input|output)s? (is|are) (empty|unset|missing|blank|undefined|not set)`),
		about("a malformed value", "oversized-value mistyped-value path-like-value", "unchecked-value",
			`(malformed|oversized|mistyped) (\w+ )?(secret|variable|env\b|input|output)|path traversal`, jobWords),
		about("the order of jobs", "job-order", "missing-needs",
			`jobs?\b`, `out of order|wrong order|missing needs|without needs|(does|do) not wait|runs? before|race between`),
		about("a missing artifact", "missing-artifact", "unchecked-artifact",
			`(missing|expired|absent) (build )?art[ie]fact|art[ie]facts? (is |are |has |have )?(missing|expired?|absent)`),
		about("a stale or missing cache", "stale-cache missing-cache", "stale-cache-key cache-dependent-job",
			`cache`, `stale|outdated|out of date|evict|cache miss`),
		about("the order of tests", "reversed-tests shuffled-tests", "order-dependent-test",
			`tests?\b`, `order[- ]depend|(test|execution|different|another|random|reverse|their) order|shuffl|shared? state|test pollution`),
		about("a failed request", "error-status cut-body reset dns-failure delay", "unretried-request",
			`registry|mirror|network|dns\b|download`, `outage|unavailab|unreachable|goes down|is down|50[23]\b|transient|hiccup|(no|without) retr|(network|dns) (failure|error|blip)|connection reset`),
		about("a version range", "lowest-versions highest-versions", "wide-version-range",
			`version range|(lowest|oldest|minimum|newest|latest|new|newer) (\w+ )?(version|release)`, `dependenc|package|librar`, `break|incompatib|fail`),
		about("a withdrawn version", "withdrawn-version", "wide-version-range ignored-lockfile", `yank|unpublish|withdrawn`, `dependenc|package|version`),
		about("an ignored lockfile", "stale-lockfile", "ignored-lockfile",
			`lock ?file|package-lock|cargo\.lock`, `ignor|drift|stale|out of (date|sync)|disagree|not (honou?r|respect|enforc)`),

		about("an unverified download", "", "unverified-download",
			`curl|wget|download`, `checksum|unverified|not verified|without verif|tamper|pipe[sd]? (in)?to (ba)?sh|\w.*\| ?(ba)?sh\b`),
		about("a third party's action", "", "unpinned-uses impostor-commit typosquat-uses known-vulnerable-actions",
			`(third[- ]party|unpinned|compromised|marketplace) (third[- ]party )?(github )?actions?\b|action'?s? (version )?tags?\b|actions? (is|are) not pinned`),
		about("a token with too many rights", "", "excessive-permissions",
			`github_token|(workflow|job|ci)'?s? (token|permission)`, `excessive|over-?(privileged|permissi|scoped)|too (broad|wide|many|much)|write-all|least privilege`),
		about("a fork's code with the repository's rights", "", "untrusted-checkout dangerous-triggers",
			`pull_request_target|pwn request|poisoned pipeline execution|fork\w*.* (secrets|write token)`),
		about("a poisoned cache", "", "cache-poisoning", `cache poison|poison\w* (\w+ ){0,3}cache`),
		about("a poisoned artifact", "", "artifact-poisoning", `art[ie]fact poison|poison\w* (\w+ ){0,2}art[ie]fact`),
		about("secrets in logs", "", "unredacted-secrets debug-logging", `secret|token|credential`, `(build|job|ci|workflow|pipeline) logs?\b`),
		about("a token in an artifact", "", "artipacked", `token|credential`, `persist-credentials|(in|into|through) (an? |the )?(\w+ )?art[ie]fact`),
		about("a self-hosted runner", "", "self-hosted-runner", `self[- ]hosted runner`, `fork|untrusted|public|outsider`),
		about("a steered agent", "", "agent-prompt-injection", `prompt injection`),
	}
})

type vocabulary struct{ sure, likely, otherTrade, sentenceEnd *regexp.Regexp }

var words = sync.OnceValue(func() vocabulary {
	return vocabulary{
		sure: stems(`ci\b|cicd|continuous integration|github action|github_token|(pull|merge)[ _]request|prs?\b|required (status )?check|` +
			`(build|release|deployment|delivery) (pipeline|workflow|job|step|server|agent|runner)|test (suite|job|step)|lock ?file|self[- ]hosted runner`),
		likely: regexp.MustCompile(`\b(pipeline|workflow|job|step|build|runner|test|lint|merge|commit|branch|github|gitlab|green)(s|es|d|ed|er)?\b`),
		otherTrade: stems(`(data|etl|ingestion|processing|payment|order|approval|business|ml|training|batch|cron|background|print|checkout|login) ` +
			`(pipeline|workflow|job|step)s?`),
		sentenceEnd: regexp.MustCompile(`[.!?] `),
	}
})

// maxReadBytes bounds the time that one threat can take.
const maxReadBytes = 4 << 10

// topicsOf returns the faults that a threat's own words are about. The name of its element may only show that it is about CI.
func topicsOf(own, element string) (found []*topic) {
	own = strings.ToLower(strings.ReplaceAll(own[:min(len(own), maxReadBytes)], "`", ""))
	if !aboutCI(own + ". " + strings.ToLower(element[:min(len(element), maxReadBytes)])) {
		return nil
	}
	sentences := words().sentenceEnd.Split(own, -1)
	for _, t := range topics() {
		if slices.ContainsFunc(sentences, t.fits) {
			found = append(found, t)
		}
	}
	return found
}

// aboutCI wants a word that only CI uses, or two that it shares with other trades.
func aboutCI(text string) bool {
	text = words().otherTrade.ReplaceAllString(text, "")
	likely := map[string]bool{}
	for _, match := range words().likely.FindAllStringSubmatch(text, -1) {
		likely[match[1]] = true
	}
	return len(likely) >= 2 || words().sure.MatchString(text)
}

func (t *topic) fits(sentence string) bool {
	return !slices.ContainsFunc(t.signs, func(sign *regexp.Regexp) bool { return !sign.MatchString(sentence) })
}
