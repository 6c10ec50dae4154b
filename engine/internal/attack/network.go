package attack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner"
	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// The network agent spoils one of the job's own requests, once. The job must ask
// again and pass. Going red is a small fault, and going on with a bad download a grave one.
const unretriedRequest = "unretried-request"

var hiccups = []struct {
	kind  *kind
	fault egress.FaultKind
	says  string
}{
	{&kind{name: "error-status", agent: record.Network, rule: unretriedRequest, variants: []string{"503", "502", "429"}}, egress.FaultStatus, "gets an error status"},
	{&kind{name: "cut-body", agent: record.Network, rule: unretriedRequest}, egress.FaultCut, "is cut short"},
	{&kind{name: "reset", agent: record.Network, rule: unretriedRequest}, egress.FaultReset, "is dropped with no answer"},
	{&kind{name: "dns-failure", agent: record.Network, rule: unretriedRequest}, egress.FaultDNS, "finds no address"},
	{&kind{name: "delay", agent: record.Network, rule: unretriedRequest, variants: []string{"3", "12"}}, egress.FaultDelay, "is answered late"},
}

// A download is a request of the control run.
type download struct {
	egress.Request
	step int
	// use is set when a script takes what curl or wget fetched and goes on to use it.
	use *pipeline.Pos
}

func network(t *target) []experiment {
	experiments := t.browserExperiments(failingBackend)
	for _, d := range sample(t.campaign, t.downloads(), 4) {
		for _, hiccup := range hiccups {
			fault := fmt.Sprintf("a request of step \"%s\" to %s %s", t.Leg.Steps[d.step].Title(), d.Host, hiccup.says)
			experiments = append(experiments, t.experiment(hiccup.kind, d.step, fault, func(ctx context.Context, variant string) (observation, error) {
				number, _ := strconv.Atoi(variant)
				spoil := egress.Fault{Kind: hiccup.fault, Host: d.Host, URL: d.URL}
				if hiccup.fault == egress.FaultDelay {
					spoil.Delay = time.Duration(number) * time.Second
				} else {
					spoil.Status = number
				}
				return t.spoilRequest(ctx, d, spoil, hiccup.says)
			}))
		}
	}
	return experiments
}

// downloads picks, for each host, one request that a script of the job made, and
// besides those each one that curl or wget made.
func (t *target) downloads() []download {
	var chosen []download
	for step, result := range t.Steps {
		if result.Step == nil {
			continue
		}
		// The author of the workflow cannot mend how someone else's action downloads.
		if result.Step.Run == nil && result.Step.Uses.Kind == pipeline.Remote {
			continue
		}
		// Requests finish in any order, and a package's file matters more than a check for updates.
		requests := slices.SortedFunc(slices.Values(result.Requests), func(a, b egress.Request) int {
			return strings.Compare(fmt.Sprint(!isPackageFile(a.URL), a.URL), fmt.Sprint(!isPackageFile(b.URL), b.URL))
		})
		for _, request := range requests {
			d := download{Request: request, step: step, use: t.useOf(step, request)}
			covered := slices.ContainsFunc(chosen, d.coveredBy)
			if request.Method == http.MethodGet && request.Status == http.StatusOK && !covered {
				chosen = append(chosen, d)
			}
		}
	}
	return chosen
}

// coveredBy reports whether spoiling another download would show the same.
func (d download) coveredBy(other download) bool {
	if d.use == nil {
		return other.Host == d.Host
	}
	return other.Host == d.Host && other.use != nil && *other.use == *d.use
}

func isPackageFile(address string) bool {
	return slices.Contains([]string{".zip", ".tgz", ".gz", ".whl", ".crate", ".jar"}, path.Ext(address)) || strings.HasSuffix(address, "/download")
}

// useOf finds the curl or wget that made a request, if what it fetches is piped on, or saved and named again.
func (t *target) useOf(step int, request egress.Request) *pipeline.Pos {
	address, err := url.Parse(request.URL)
	if t.Leg.Steps[step].Run == nil || err != nil {
		return nil
	}
	script := shell.Parse(t.Leg.Steps[step].Run, shell.Posix)
	for _, c := range script.Commands {
		words := strings.Join(c.Args, " ")
		downloads := c.Is("curl") || c.Is("wget")
		mayNameAddress := strings.Contains(words, path.Base(address.Path)) || strings.Contains(words, "$")
		if !downloads || !mayNameAddress {
			continue
		}
		piped, mayFail := roleOf(script, c)
		isUsed := piped || t.namedLater(step, script, c, script.SavedAs(c, address.Path))
		if isUsed && !mayFail {
			return new(script.Pos(c.Stmt.Pos()))
		}
	}
	return nil
}

// roleOf says whether a command's output goes to a program that acts on it, and whether an || says that it may fail.
func roleOf(script *shell.Script, c *shell.Command) (piped, mayFail bool) {
	for _, top := range script.Stmts {
		for node := range syntax.Preorder(top) {
			binary, ok := node.(*syntax.BinaryCmd)
			if !ok || !slices.Contains(script.Within(binary.X), c) {
				continue
			}
			mayFail = mayFail || binary.Op == syntax.OrStmt
			if binary.Op == syntax.Pipe && slices.ContainsFunc(script.Within(binary.Y), runsOrUnpacks) {
				piped = true
			}
		}
	}
	return piped, mayFail
}

func runsOrUnpacks(c *shell.Command) bool {
	return slices.Contains([]string{"sh", "bash", "zsh", "python", "node", "perl", "ruby", "tar", "gunzip", "gzip", "xz"}, c.Program)
}

func (t *target) namedLater(step int, script *shell.Script, c *shell.Command, file string) bool {
	name := path.Base(file)
	names := func(step *pipeline.Step) bool {
		return strings.Contains(step.Run.Text()+step.With.Get("path").Text(), name)
	}
	return len(file) > 1 && file != "/dev/null" &&
		(strings.Contains(script.Node.Text()[c.Stmt.End().Offset():], name) || slices.ContainsFunc(t.Leg.Steps[step+1:], names))
}

func (t *target) spoilRequest(ctx context.Context, d download, fault egress.Fault, says string) (observation, error) {
	fired := fmt.Sprintf("one request to %s %s", d.Host, strings.NewReplacer("gets", "got", "is ", "was ", "finds", "found").Replace(says))
	options := runner.Options{Faults: []egress.Fault{fault}}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// If a package manager retries the failed download, the experiment passes, and the rest of the install is not waited for.
	if d.use == nil {
		options.Steps = d.step + 1
		options.Hooks = during([]int{d.step}, func(_ context.Context, m *runner.Machine, _ int) {
			go func() { stop(safely.Call(func() error { return awaitRecovery(running, m.Session(), d, fault) })) }()
		}, nil)
	}
	result, err := t.resume(running, d.step, options)
	if errors.Is(err, errRecovered) {
		return held("%s, and the job went on to get the whole answer", fired), nil
	} else if err != nil || len(result.FaultsFired) == 0 {
		return inconclusive("the request was not made again, so the fault did not fire"), err
	}
	var requests []egress.Request
	for _, step := range result.Steps {
		requests = append(requests, step.Requests...)
	}
	if d.use != nil && result.Green() && fault.Kind != egress.FaultDelay && !fetchedWhole(requests, d, fault) {
		return broke(finding{
			rule: "unverified-download", severity: record.High, at: *d.use,
			message: "The job goes on with a download that failed, and stays green.",
			advice:  "Save it with `curl --fail --retry 3`, check it against a known SHA-256, and only then use it.",
		}, "%s, it was never fetched whole, and the job used it and stayed green", fired), nil
	}
	at := t.Leg.Steps[d.step].Pos
	if run := t.Leg.Steps[d.step].Run; run != nil {
		at = run.PosOfLine(1)
	}
	return t.survives(result, d.step, fired, finding{
		severity: record.Low, at: at, group: d.Host, message: fmt.Sprintf("One failed request to %s fails the job.", d.Host),
		advice: "Retry the command, or cache what it downloads.",
	}), nil
}

var errRecovered = errors.New("the job has recovered")

// awaitRecovery returns errRecovered once the job has fetched the whole download after the fault.
func awaitRecovery(ctx context.Context, session *egress.Session, d download, fault egress.Fault) error {
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		if len(session.FaultsFired()) > 0 && fetchedWhole(session.Requests(), d, fault) {
			return errRecovered
		}
	}
	return context.Cause(ctx)
}

func fetchedWhole(requests []egress.Request, d download, fault egress.Fault) bool {
	answers := 0
	for _, request := range requests {
		if request.URL == d.URL && request.Status/100 == 2 {
			answers++
		}
	}
	// An answer that was cut short also has a successful status, and must not count.
	if fault.Kind == egress.FaultCut {
		answers--
	}
	return answers > 0
}
