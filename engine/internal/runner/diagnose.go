package runner

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/runner/builtin"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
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
	failedRequest  = lazy.Regexp(`(?i)(http|status|code|error|response)\D{0,12}(403|405|502|504)\b|\bforbidden\b|proxy ?(error|connect)|\btunnel\b`)
	noRoute        = lazy.Regexp(`(?i)network is unreachable|temporary failure in name resolution|could not resolve host|EAI_AGAIN|ENETUNREACH|UnknownHostException`)
	missingProgram = lazy.Regexp(`([\w.+/-]+)'?: (?:command not found|not found|No such file or directory)|exec: "([\w.+-]+)": executable file not found`)

	// runnerPrograms come with GitHub's Ubuntu runners, and may be missing from this host.
	runnerPrograms = append(strings.Fields(`7z ansible autoconf automake aws az bazel bazelisk bison brew buildah bundle cabal chromedriver chromium clang clang++
		clang-format clang-tidy cmake composer curl docker docker-compose dotnet file flex g++ gcc gcloud gem gfortran gh ghc
		git git-lfs google-chrome gpg helm jq julia kind kubectl kustomize libtoolize lsb_release lsof m4 make minikube mysql nc
		netstat ninja openssl packer parallel patch perl php pkg-config podman psql pulumi pwsh rsync ruby shellcheck skopeo
		sqlite3 ss ssh stack swift swig systemctl time tree unzip vcpkg wget xvfb-run xz yamllint yq zip zstd`), builtin.AllFacts().Programs...)

	capSettings = map[sandbox.Cap]string{
		sandbox.CapMemory: "MEMORY_MIB", sandbox.CapProcesses: "PROCESSES", sandbox.CapCPU: "CPUS",
		sandbox.CapDisk: "DISK_MIB", sandbox.CapOutput: "OUTPUT_MIB", sandbox.CapTime: "MINUTES",
	}
)

func (j *jobRun) diagnose(result *StepResult, failure string, refused []egress.Refusal) diagnosis {
	failed := fmt.Sprintf("step %q failed", result.Name)
	output := ownOutput(result.Log)
	if limit := j.current.cap; limit != "" {
		return diagnosis{fmt.Sprintf("%s at the sandbox's %s cap; raise PIPEPROOF_SANDBOX_%s, or the repository's `sandbox:` setting",
			failed, limit, capSettings[limit]), CauseCap}
	}
	if program := lackedProgram(output); program != "" {
		return diagnosis{fmt.Sprintf("%s for want of %s, which GitHub's runners have and the sandbox lacks; install it on this machine, or %s",
			failed, program, running.GiveCommand), CauseProgram}
	}
	for _, refusal := range slices.Backward(refused) {
		if strings.Contains(output, refusal.Host) || failedRequest().MatchString(output) && !isOptional(refusal) {
			return diagnosis{fmt.Sprintf("%s after the sandbox refused a request to %s (%s); allow the host in PIPEPROOF_EGRESS_ALLOW, or %s",
				failed, refusal.Host, refusal.Reason, running.GiveCommand), CauseNetwork}
		}
	}
	if j.wantsSecret(result, output) {
		return diagnosis{fmt.Sprintf("%s for want of the real secret %s, which the sandbox never has; %s", failed, j.current.secrets[0], running.GiveCommand), CauseSecret}
	}
	if noRoute().MatchString(output) {
		return diagnosis{fmt.Sprintf("%s when it tried the network without the sandbox's proxy; %s", failed, running.GiveCommand), CauseNetwork}
	}
	failed += ": " + failure
	for _, request := range result.Requests {
		// Maven names an artifact by its folder, where other tools print the URL.
		artifact := ":" + path.Base(path.Dir(path.Dir(request.URL))) + ":"
		if request.Status >= http.StatusNotFound && (strings.Contains(output, request.URL) || strings.Contains(output, artifact)) {
			failed += fmt.Sprintf(" The server answered %d for %s.", request.Status, request.URL)
			break
		}
	}
	if len(j.caveats) > 0 {
		return diagnosis{fmt.Sprintf("%s That may not happen on GitHub: %s", failed, strings.Join(j.caveats, "; ")), CauseSetUp}
	}
	return diagnosis{reason: failed}
}

// wantsSecret reports whether a step that was given a secret was refused access,
// complained of the secret by name, or failed quietly in a script that reads it.
func (j *jobRun) wantsSecret(result *StepResult, output string) bool {
	names := func(text string) bool {
		return slices.ContainsFunc(j.current.secrets, func(name string) bool { return strings.Contains(text, name) })
	}
	quiet := len(running.Lines(output)) <= 2 && result.Step != nil
	return len(j.current.secrets) > 0 && refusedAccess().MatchString(output) || names(output) || quiet && names(result.Step.Run.Text())
}

// isOptional reports whether the tool that sent a request does without the answer.
func isOptional(refusal egress.Refusal) bool {
	return slices.ContainsFunc(builtin.AllFacts().OptionalRequests, func(part string) bool { return strings.Contains(refusal.URL, part) })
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
	for _, match := range missingProgram().FindAllStringSubmatch(output, -1) {
		if program := path.Base(match[1] + match[2]); slices.Contains(runnerPrograms, program) && !strings.HasPrefix(match[1], ".") {
			return program
		}
	}
	return ""
}
