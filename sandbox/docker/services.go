package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/config/lazy"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

const (
	maxServices   = 8
	maxPort       = 65535
	pollInterval  = 50 * time.Millisecond
	healthTimeout = 5 * time.Minute
)

var serviceName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)

func (b *Backend) checkServices(services []sandbox.Service) error {
	if len(services) > 0 && b.gVisor() {
		return fmt.Errorf("%w: under gVisor, the service %s cannot share the job's loopback", sandbox.ErrUnsupported, services[0].Name)
	}
	if len(services) > maxServices {
		return fmt.Errorf("%w: more than %d services", sandbox.ErrUnsupported, maxServices)
	}
	users := map[int]string{}
	for _, service := range services {
		if !serviceName().MatchString(service.Name) || service.Image == "" {
			return fmt.Errorf("the service %q needs a host name for a name, and an image", service.Name)
		}
		for _, port := range service.Ports {
			if port.Service < 1 || port.Local < 0 || max(port.Service, port.Local) > maxPort {
				return fmt.Errorf("the service %s has a port outside 1 to %d", service.Name, maxPort)
			}
			for _, number := range []int{port.Service, cmp.Or(port.Local, port.Service)} {
				if other := cmp.Or(users[number], service.Name); other != service.Name {
					return fmt.Errorf("%w: the services %s and %s both use port %d", sandbox.ErrUnsupported, other, service.Name, number)
				}
				users[number] = service.Name
			}
		}
	}
	return nil
}

func forwardedPorts(services []sandbox.Service) map[int]int {
	forward := map[int]int{}
	for _, service := range services {
		for _, port := range service.Ports {
			if port.Local != 0 && port.Local != port.Service {
				forward[port.Local] = port.Service
			}
		}
	}
	return forward
}

func (m *machine) startServices(ctx context.Context) error {
	for _, service := range m.spec.Services {
		if err := m.startService(ctx, service); err != nil {
			return fmt.Errorf("the service %s: %w", service.Name, err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, min(healthTimeout, m.spec.Limits.Time), errors.New("it was not healthy in time"))
	defer cancel()
	for i, service := range m.spec.Services {
		if err := m.backend.awaitHealth(ctx, m.containers[i+1]); err != nil {
			return fmt.Errorf("the service %s did not start: %w", service.Name, err)
		}
	}
	return nil
}

func (m *machine) startService(ctx context.Context, service sandbox.Service) error {
	b := m.backend
	from, err := b.findImage(ctx, service.Image)
	if err != nil {
		return err
	}
	host := b.confinement(m.spec.Limits, from)
	host.NetworkMode, host.CapAdd = container.NetworkMode("container:"+m.containers[0]), rootCapabilities
	host.LogConfig = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "1m"}}
	id, err := b.createContainer(ctx, &container.Config{
		Image: from.id, Env: service.Env, Entrypoint: service.Entrypoint, Cmd: service.Args,
		Healthcheck: healthCheck(service.Health, from.health),
	}, host)
	if err != nil {
		return err
	}
	m.containers = append(m.containers, id)
	_, err = b.engine.ContainerStart(ctx, id, client.ContainerStartOptions{})
	return err
}

// healthCheck allows as much time as the check that was asked for, but runs every
// second, since the engine waits a whole interval before its first try.
func healthCheck(wanted sandbox.Health, ofImage *container.HealthConfig) *container.HealthConfig {
	const dockerInterval, dockerRetries = 30 * time.Second, 3
	var check container.HealthConfig
	if wanted.Command != "" {
		check.Test = []string{"CMD-SHELL", wanted.Command}
	} else if ofImage != nil {
		check = *ofImage
	}
	interval, retries := cmp.Or(wanted.Interval, check.Interval, dockerInterval), cmp.Or(wanted.Retries, check.Retries, dockerRetries)
	return &container.HealthConfig{
		Test: check.Test, Timeout: cmp.Or(wanted.Timeout, check.Timeout), Interval: min(interval, time.Second), Retries: 1,
		StartPeriod: cmp.Or(wanted.StartPeriod, check.StartPeriod) + interval*time.Duration(retries),
	}
}

func (b *Backend) awaitHealth(ctx context.Context, id string) error {
	for ; ; time.Sleep(pollInterval) {
		found, err := b.engine.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		switch state := found.Container.State; {
		case !state.Running:
			return fmt.Errorf("it exited with %d, and its log ends %q", state.ExitCode, b.logTail(ctx, id))
		case state.Health == nil || state.Health.Status == container.Healthy:
			return nil
		case state.Health.Status == container.Unhealthy:
			return fmt.Errorf("its health check kept failing, and its log ends %q", b.logTail(ctx, id))
		}
	}
}

func (b *Backend) logTail(ctx context.Context, id string) string {
	var tail box.ErrorOutput
	if log, err := b.engine.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Tail: "10"}); err == nil {
		defer log.Close()
		_, _ = stdcopy.StdCopy(&tail, &tail, log) // a part of the log is still of use
	}
	return tail.String()
}
