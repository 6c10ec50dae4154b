package siege

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/gateway"
	"github.com/pipeproof/pipeproof/engine/internal/siege/cloud"
	"github.com/pipeproof/pipeproof/engine/internal/siege/scenario"
	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
)

// equip gives a siege its tools and the operator's services.
func (s *Siege) equip(ctx context.Context) (err error) {
	if s.searXNG, err = serviceURL("PIPEPROOF_SEARXNG_URL", s.Host.SearXNG); err != nil {
		return err
	}
	if s.Command == "" {
		s.mounts = s.Tools.Mounts()
		for _, chain := range s.Tools.Host() {
			s.path = append(s.path, chain.Root+"/bin")
		}
	} else if err := s.equipProgram(); err != nil {
		return err
	}
	needsCloud := func(sc *scenario.Scenario) bool { return sc.Stage(false).NeedsCloud() || sc.Stage(true).NeedsCloud() }
	if !slices.ContainsFunc(s.scenarios, needsCloud) {
		return nil
	}
	return s.equipCloud(ctx)
}

func (s *Siege) equipProgram() (err error) {
	s.path, s.mounts = s.Tools.UserPath()
	s.Command, s.mounts, err = gateway.Equip(s.Command, s.CommandDir, s.scratch, s.CommandMounts, s.mounts)
	return err
}

func (s *Siege) equipCloud(ctx context.Context) (err error) {
	s.cloud = cloud.Options{Backend: s.Backend, Proxy: s.Proxy, Mounts: s.Tools.Mounts()}
	if s.cloud.LocalStack, err = serviceURL("PIPEPROOF_LOCALSTACK_URL", s.Host.LocalStack); err != nil {
		return err
	}
	if s.cloud.LocalStack != nil {
		s.Parallel = 1 // trials would share its state
	}
	var python toolchain.Toolchain
	for _, chain := range s.Tools.Host() {
		if chain.Tool == toolchain.Python {
			python = chain
		}
	}
	if s.cloud.Tools, err = cloud.Install(ctx, filepath.Join(s.Host.CacheDir, "siege"), python, s.Progress); err != nil {
		return err
	}
	s.mounts = append(s.mounts, s.cloud.Tools.Mount())
	return nil
}

// serviceURL returns nil for a service that is not set.
func serviceURL(variable, address string) (*url.URL, error) {
	if address == "" {
		return nil, nil
	}
	u, err := url.Parse(address)
	isWeb := err == nil && u.Host != "" && slices.Contains([]string{"http", "https"}, u.Scheme)
	if !isWeb || strings.Contains(u.Host, "amazonaws.com") {
		return nil, fmt.Errorf("%s must be the http or https address of a server of your own", variable)
	}
	return u, nil
}
