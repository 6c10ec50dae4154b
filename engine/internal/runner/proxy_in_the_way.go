package runner

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// GitHub's runners have no proxy, and some tests can tell. Such a job starts again with the proxy out of those tests' way.

var (
	// assertsOnProxy matches a failed assertion that shows the value of one of the proxy's variables.
	// pytest puts the values on later lines, which begin with an E.
	assertsOnProxy = lazy.Regexp(`(?i)(assert|expected|Z E  ).*(/ca-certificates\.crt|` + regexp.QuoteMeta(sandbox.ProxyAddr) + `|JAVA_TOOL_OPTIONS)`)
	plainHostName  = lazy.Regexp(`^[\w.-]+$`)
)

// sawProxy reads all of a step's output, since one such test may be far from the end of many failures.
func sawProxy(result *StepResult) bool {
	_, output, _ := strings.Cut(result.Log, "##[endgroup]\n")
	return assertsOnProxy().MatchString(output)
}

// noteProxyInTheWay remembers how the proxy may have failed a step.
func (j *jobRun) noteProxyInTheWay(result *StepResult) {
	downloaded := slices.ContainsFunc(result.Requests, func(r egress.Request) bool { return r.Source != "" })
	if !downloaded && sawProxy(result) {
		j.missed.stepsWithoutProxy = []string{result.Name}
	}
	// A test of error handling asks for a host that does not exist. It expects a failed lookup, and the proxy answers with a status.
	for _, refusal := range j.session.Refused() {
		host := (&url.URL{Host: refusal.Host}).Hostname()
		askedHere := slices.ContainsFunc(result.Requests, func(r egress.Request) bool { return r.Host == refusal.Host })
		isScriptsOwnDownload := strings.Contains(j.current.scripts, host)
		if askedHere && !isScriptsOwnDownload && refusal.Reason == egress.NotAllowed && isUnknownToPublicDNS(host) {
			j.missed.absentHosts = append(j.missed.absentHosts, host)
		}
	}
}

// isUnknownToPublicDNS reports whether a host is a name that lies below no top-level domain, such as `nowhere.invalid`.
func isUnknownToPublicDNS(host string) bool {
	_, err := netip.ParseAddr(host)
	isAddress := err == nil
	if isAddress || host == egress.HostLoopback || !plainHostName().MatchString(host) {
		return false
	}
	// Some top-level domains are listed only by the names below them.
	_, isListed := publicsuffix.PublicSuffix("a." + host[strings.LastIndex(host, ".")+1:])
	return !isListed
}

// absentHostIn returns one of the job's absent hosts that a step's output names. It may be a real host of a private network.
func (j *jobRun) absentHostIn(output string) (host string, found bool) {
	for _, host := range j.setting.absentHosts {
		if strings.Contains(output, host) {
			return host, true
		}
	}
	return "", false
}

// stepBase returns the variables that the runner sets for the current step.
func (j *jobRun) stepBase() *eval.Object {
	if !slices.Contains(j.setting.stepsWithoutProxy, j.current.name) {
		return j.base
	}
	kept, proxyEnv := &eval.Object{}, egress.ProxyEnv()
	for name, value := range j.base.All {
		leadsToProxy := slices.ContainsFunc(proxyEnv, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		if !leadsToProxy {
			kept.Set(name, value)
		}
	}
	return kept
}
