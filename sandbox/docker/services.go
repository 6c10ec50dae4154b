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

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
)

const pollInterval = 50 * time.Millisecond

// checkSupported refuses what only the bubblewrap back end can do.
func (b *Backend) checkSupported(spec sandbox.Spec) error {
	if spec.Containers {
		return fmt.Errorf("%w: under Docker, a container action cannot share the job's files", sandbox.ErrUnsupported)
	}
	for _, service := range spec.Services {
		switch {
		case b.gVisor():
			return fmt.Errorf("%w: under gVisor, the service %s cannot share the job's loopback", sandbox.ErrUnsupported, service.Name)
		case service.Image == "":
			return fmt.Errorf("%w: under Docker, the service %s needs an image", sandbox.ErrUnsupported, service.Name)
		}
	}
	return nil
}

func (m *machine) startServices(ctx context.Context) error {
	for _, service := range m.spec.Services {
		if err := m.startService(ctx, service); err != nil {
			return fmt.Errorf("the service %s: %w", service.Name, err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, min(box.HealthTimeout, m.spec.Limits.Time), errors.New("it was not healthy in time"))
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
	from, err := b.findImage(ctx, service.Image, m.spec.Images)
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
	var check container.HealthConfig
	if wanted.Command != "" {
		check.Test = []string{"CMD-SHELL", wanted.Command}
	} else if ofImage != nil {
		check = *ofImage
	}
	timing := sandbox.Health{
		Interval: cmp.Or(wanted.Interval, check.Interval), Retries: cmp.Or(wanted.Retries, check.Retries),
		StartPeriod: cmp.Or(wanted.StartPeriod, check.StartPeriod),
	}
	return &container.HealthConfig{
		Test: check.Test, Timeout: cmp.Or(wanted.Timeout, check.Timeout), Interval: min(cmp.Or(timing.Interval, time.Second), time.Second), Retries: 1,
		StartPeriod: box.TimeToGetHealthy(timing),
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
