package doctor

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/backends"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

// registries asks each registry for a page through the proxy, as a job would.
func registries(ctx context.Context, host config.Host) []Check {
	failed := func(err error) []Check {
		return []Check{{Name: "egress", Status: Fail, Detail: err.Error(), Mend: "Check PIPEPROOF_EGRESS_ALLOW and PIPEPROOF_CACHE_DIR"}}
	}
	proxy, err := backends.OpenProxy(host)
	if err != nil {
		return failed(err)
	}
	defer proxy.Close()
	recording, err := proxy.NewRecording()
	if err != nil {
		return failed(err)
	}
	session, err := recording.Open(egress.Record)
	if err != nil {
		return failed(err)
	}
	found := slices.Compact(proxy.Registries())
	if len(found) == 0 {
		return []Check{{
			Name: "registries", Status: Warn, Detail: "none is allowed, so jobs cannot install packages",
			Mend: `Install the package managers that jobs use, and keep the word "registries" in PIPEPROOF_EGRESS_ALLOW`,
		}}
	}
	checks := make([]Check, len(found))
	var asking sync.WaitGroup
	for i, registry := range found {
		asking.Go(func() { checks[i] = ask(ctx, session, registry) })
	}
	asking.Wait()
	return checks
}

func ask(ctx context.Context, through http.RoundTripper, registry egress.Registry) Check {
	name := "registry/" + registry.Kind
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, registry.Probe, nil)
	var res *http.Response
	if err == nil {
		res, err = through.RoundTrip(req)
	}
	if err == nil {
		res.Body.Close()
		// Many have no front page, so any other refusal still shows that they answer.
		if res.StatusCode == http.StatusUnauthorized || res.StatusCode >= http.StatusInternalServerError {
			err = errors.New(registry.URL + " answered " + res.Status)
		}
	}
	if err != nil {
		return Check{
			Name: name, Status: Warn, Detail: err.Error(),
			Mend: "Check the address, credentials and certificates in this machine's settings for " + registry.Kind + ", and HTTPS_PROXY",
		}
	}
	return passed(name, registry.URL)
}
