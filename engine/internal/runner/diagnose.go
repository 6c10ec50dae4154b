package runner

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/testlog"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// A diagnosis says why a step failed, and whether it would have on GitHub too.
type diagnosis struct {
	reason string
	cause  Cause
}

var (
	refusedAccess = lazy.Regexp(`(?i)(http|status|code|error)\D{0,12}40[13]\b|\bunauthori[sz]ed\b|\bforbidden\b|bad credentials|access denied|` +
		`authentication (failed|required|error)|not authenticated|` +
		`(invalid|expired|missing|incorrect|wrong|bad)\W+(\w+\W+){0,2}(token|key|credentials?|password|secret)|(token|key|password|secret)s? (is |was )?(invalid|refused|rejected)`)
	failedRequest = lazy.Regexp(`(?i)(http|status|code|error|response)\D{0,12}(403|405|502|504)\b|\bforbidden\b|proxy ?(error|connect)|\btunnel\b|could not resolve plugin`)
	noRoute       = lazy.Regexp(`(?i)network is unreachable|temporary failure in name resolution|could not resolve host|EAI_AGAIN|ENETUNREACH|UnknownHostException|` +
		`getaddrinfo ENOTFOUND|name or service not known|lookup \S+: no such host`)
	missingProgram = lazy.Regexp(`([\w.+/-]+)'?: (?:command not found|not found|No such file or directory)|exec: "([\w.+-]+)": executable file not found`)
	// missingCompiler is how CMake and a configure script put it when CC or CXX names no program.
	missingCompiler = lazy.Regexp(`compiler set in environment variable \w+:\s+([\w+-]+)|\.\.\. (clang(?:\+\+)?)\nchecking whether the C\S* compiler works\.\.\. no`)

	// runnerPrograms come with GitHub's Ubuntu runners, and may be missing from this host. So do those in debianPackages.
	runnerPrograms = append(strings.Fields(`ansible aws az bazel bazelisk brew buildah cabal chromedriver chromium clang-format docker docker-compose
		dotnet gcloud ghc git google-chrome helm julia kind kubectl kustomize minikube openssl packer perl podman
		pulumi pwsh skopeo stack swift systemctl vcpkg yq`), builtin.AllFacts().Programs...)

	capSettings = map[sandbox.Cap]string{
		sandbox.CapMemory: "MEMORY_MIB", sandbox.CapProcesses: "PROCESSES", sandbox.CapCPU: "CPUS",
		sandbox.CapDisk: "DISK_MIB", sandbox.CapOutput: "OUTPUT_MIB", sandbox.CapTime: "MINUTES",
	}
)

// machineLacks are the ways in which the sandbox is less than GitHub's machine, each with how it shows in a step's output.
var machineLacks = []struct {
	sign  func() *regexp.Regexp
	cause string
}{
	{
		lazy.Regexp(`(?i)read-only file system|\bEROFS\b|` + writableOnGitHub + `.*` + denied + `|` + denied + `.*` + writableOnGitHub),
		"it wrote to a folder that is read-only in the sandbox",
	},
	{
		lazy.Regexp(`(?i)no space left on device|\bENOSPC\b|insufficient shared memory|bus error.*(shm|shared memory)`),
		"/dev/shm or another folder was full; /dev/shm holds half of PIPEPROOF_SANDBOX_MEMORY_MIB",
	},
	{
		lazy.Regexp(`couldn't find remote ref|upload-pack: not our ref`),
		"it fetched a branch or commit that the repository here lacks",
	},
	{
		lazy.Regexp(`(pathspec|ambiguous argument|bad revision) 'HEAD\^2`),
		"it asked for a parent of the merge that GitHub makes for a pull request, and this commit is no merge",
	},
	{
		lazy.Regexp(`has no registry signature|\bmissing registry signatures?\b`),
		"it asked for npm's signature of a package, which a mirror drops",
	},
	{
		lazy.Regexp(`(?m)^\s+at .*/usr/\S*node_modules/corepack/`),
		"it failed inside this machine's Corepack, which may not be the one that GitHub's runner had",
	},
}

const (
	writableOnGitHub = `\B/(usr/local|usr/share|opt)/`
	denied           = `(permission denied|\bEACCES\b|not writ(e)?able)`
)

// noticedRefusal finds the last request of the current step that was refused, and that the step
// shows it cared about. Many tools send reports that nobody waits for.
func (j *jobRun) noticedRefusal(result *StepResult, output string) (egress.Refusal, bool) {
	refusals := j.session.Refused()
	if len(refusals) == 0 {
		return egress.Refusal{}, false
	}
	complained := failedRequest().MatchString(output)
	for _, refusal := range slices.Backward(refusals) {
		// A download that broke off began as a success.
		askedHere := slices.ContainsFunc(result.Requests, func(r egress.Request) bool {
			mayHaveFailed := r.Source == "" || refusal.Reason == egress.Unreachable || refusal.Reason == egress.TooLarge
			return r.Host == refusal.Host && mayHaveFailed && !isOptional(r.URL)
		})
		// Javadoc, for one, prints pages of warnings after its error, so all of the log is searched.
		isNamed := strings.Contains(result.Log, refusal.Host) || strings.Contains(j.current.scripts, refusal.Host)
		noticed := isNamed || complained
		if askedHere && noticed {
			return refusal, true
		}
	}
	return egress.Refusal{}, false
}

// lackedGitHubAPI holds for an action whose request to GitHub's API was refused. Such actions put
// that in words of their own, such as "not supported on this repository", and name no host.
func lackedGitHubAPI(result *StepResult) bool {
	isAction := result.Step != nil && result.Step.Uses != nil && result.Step.Uses.Kind == pipeline.Remote
	return isAction && slices.ContainsFunc(result.Requests, func(r egress.Request) bool { return r.Host == "api.github.com" && r.Source == "" })
}

// noteMissedDownload remembers that a step passed without something that it asked for, which a later step may need.
func (j *jobRun) noteMissedDownload(result *StepResult) {
	refusal, ok := j.noticedRefusal(result, ownOutput(result.Log))
	// A write brings nothing in, and what a replay lacks is its caller's to judge.
	if ok && refusal.Reason != egress.NotARead && refusal.Reason != egress.NotRecorded {
		j.Caveat(fmt.Sprintf("step \"%s\" was refused a download from %s (%s)", result.Name, refusal.Host, refusal.Reason))
	}
}

func (j *jobRun) diagnose(result *StepResult, failure string) diagnosis {
	failed := fmt.Sprintf("step \"%s\" failed", result.Name)
	output := ownOutput(result.Log)
	if limit := j.current.cap; limit != "" {
		return diagnosis{fmt.Sprintf("%s at the sandbox's %s cap; raise PIPEPROOF_SANDBOX_%s, or the repository's `sandbox:` setting",
			failed, limit, capSettings[limit]), CauseCap}
	}
	if patience := j.options.Patience[j.current.index]; result.TimedOut && patience > 0 && result.Duration >= patience {
		return diagnosis{fmt.Sprintf("step \"%s\" was ended after %s", result.Name, patience.Round(time.Second)), CauseSlow}
	}
	if program := lackedProgram(output); program != "" {
		return diagnosis{fmt.Sprintf("%s for want of %s, which GitHub's runners have and the sandbox lacks; install it on this machine, or %s",
			failed, program, running.GiveCommand), CauseProgram}
	}
	refusal, wasRefused := j.noticedRefusal(result, output)
	if wasRefused && !faultsTheCode(result.Log) {
		return diagnosis{fmt.Sprintf("%s after the sandbox refused a request to %s (%s); allow the host in PIPEPROOF_EGRESS_ALLOW, or %s",
			failed, refusal.Host, refusal.Reason, running.GiveCommand), CauseNetwork}
	}
	if lackedGitHubAPI(result) {
		return diagnosis{fmt.Sprintf("%s after it asked GitHub's API, which gives a sandbox no answer; %s", failed, running.GiveCommand), CauseNetwork}
	}
	host, wasAbsent := j.absentHostIn(result.Log)
	if wasAbsent && !faultsTheCode(result.Log) {
		return diagnosis{fmt.Sprintf("%s after it could not look up %s; if that host exists, allow it in PIPEPROOF_EGRESS_ALLOW, or %s",
			failed, host, running.GiveCommand), CauseNetwork}
	}
	if j.wantsSecret(result, output) {
		return diagnosis{fmt.Sprintf("%s for want of the real secret %s, which the sandbox never has; give a harmless one with --secret, or %s", failed, j.current.secrets[0], running.GiveCommand), CauseSecret}
	}
	if noRoute().MatchString(output) {
		return diagnosis{fmt.Sprintf("%s when it tried the network without the sandbox's proxy; %s", failed, running.GiveCommand), CauseNetwork}
	}
	failed += ": " + failure
	caveats := slices.Clone(j.caveats)
	if wasRefused || wasAbsent {
		caveats = append(caveats, "it could not reach "+cmp.Or(refusal.Host, host))
	}
	for _, request := range result.Requests {
		// Maven names an artifact by its folder, where other tools print the URL.
		artifact := ":" + path.Base(path.Dir(path.Dir(request.URL))) + ":"
		isMentioned := strings.Contains(output, request.URL) || strings.Contains(output, artifact)
		if request.Status >= http.StatusNotFound && isMentioned {
			failed += fmt.Sprintf(" The server answered %d for %s.", request.Status, request.URL)
			if j.isLockedPackage(request) {
				caveats = append(caveats, "a lockfile names that package, so it was published, and this machine's registry may lack it")
			}
			break
		}
	}
	if j.readMadeUpEvent(output) {
		caveats = append(caveats, "it read a made-up event; give the real one with --event-file")
	}
	if sawProxy(result) {
		caveats = append(caveats, "a test saw the variables that point programs at the sandbox's proxy")
	}
	for _, lack := range machineLacks {
		if lack.sign().MatchString(output) {
			caveats = append(caveats, lack.cause)
		}
	}
	if len(caveats) > 0 {
		return diagnosis{fmt.Sprintf("%s That may not happen on GitHub: %s", failed, strings.Join(caveats, "; ")), CauseSetUp}
	}
	return diagnosis{reason: failed}
}

// faultsTheCode holds for a step that ended with a formatter's or a linter's complaint. One
// command of a build tool runs many plugins, and an earlier one may have done without its download.
func faultsTheCode(log string) bool {
	category := testlog.Of(log).Category
	return category == record.CategoryFormat || category == record.CategoryLint
}

// isLockedPackage reports whether a request that a server answered was for a package that one of the repository's lockfiles names.
func (j *jobRun) isLockedPackage(request egress.Request) bool {
	address, err := url.Parse(request.URL)
	if err != nil || request.Source == "" {
		return false
	}
	// npm keeps a package's files below NAME/-/, and a Python index ends with the name.
	folder, _, _ := strings.Cut(address.Path, "/-/")
	scope, name := path.Split(strings.TrimSuffix(folder, "/"))
	if scope = path.Base(scope); strings.HasPrefix(scope, "@") {
		name = scope + "/" + name
	}
	tree := cmp.Or(j.options.Tree, j.workspace.Tree)
	_, err = tree.Git().Output(j.workspace.life, nil, "grep", "--quiet", "--fixed-strings", "--word-regexp", "-e", name, tree.Commit,
		"--", "*.lock", "*-lock.json", "*-lock.yaml")
	return name != "" && err == nil
}

// wantsSecret reports whether a step that was given a secret was refused access,
// complained of the secret by name, or failed quietly in a script that reads it.
func (j *jobRun) wantsSecret(result *StepResult, output string) bool {
	names := func(text string) bool {
		return slices.ContainsFunc(j.current.secrets, func(name string) bool { return strings.Contains(text, name) })
	}
	wasRefused := len(j.current.secrets) > 0 && refusedAccess().MatchString(output)
	failedQuietly := len(running.Lines(output)) <= 2 && result.Step != nil && names(result.Step.Run.Text())
	return wasRefused || names(output) || failedQuietly
}

// isOptional reports whether the tool that sent a request does without the answer.
func isOptional(address string) bool {
	return slices.ContainsFunc(builtin.AllFacts().OptionalRequests, func(part string) bool { return strings.Contains(address, part) })
}

// ownOutput is the end of what a step printed, without the header that repeats its script.
func ownOutput(log string) string {
	_, output, _ := strings.Cut(log, "##[endgroup]\n")
	var text strings.Builder
	for line := range strings.Lines(output[max(0, len(output)-32<<10):]) {
		_, line, _ = strings.Cut(line, " ")
		text.WriteString(line)
	}
	return text.String()
}

func lackedProgram(output string) string {
	for _, match := range slices.Concat(missingProgram().FindAllStringSubmatch(output, -1), missingCompiler().FindAllStringSubmatch(output, -1)) {
		program := path.Base(match[1] + match[2])
		isOnGitHub := slices.Contains(runnerPrograms, program) || debianPackages[program] != ""
		if isOnGitHub && !strings.HasPrefix(match[1], ".") {
			return program
		}
	}
	return ""
}
