package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/pipeline"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/eval"
	"github.com/pipeproof/pipeproof/engine/internal/pipeline/shell"
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/sandbox"
)

// create starts the sandbox with the container, services and root that the job
// asks for. Where only root, or a GitLab job's image, is not to be had, the job
// is tried without, since it often passes all the same.
func (m *Machine) create(ctx context.Context, leg *Leg, spec sandbox.Spec) error {
	x := &expander{scope: eval.Scope{Contexts: leg.contexts}}
	if container := leg.Job.Container; container != nil {
		spec.Image = cmp.Or(leg.start.Image, imageOf(container, x))
	}
	m.services = &eval.Object{}
	for _, container := range leg.Job.Services {
		// An empty image is how a matrix leg goes without a service.
		if service := serviceOf(container, x); service.Image != "" {
			spec.Services = append(spec.Services, service)
			m.services.Set(service.Name, serviceContext(service))
		}
	}
	if x.err != nil {
		return x.err
	}
	spec.Root = spec.Image != "" || slices.ContainsFunc(leg.Steps, usesSudo)
	box, err := m.workspace.runner.Backend.Create(ctx, spec)
	canDropImage := spec.Image == "" || leg.platform.Traits().ImageIsOptional
	optional := len(spec.Services) == 0 && canDropImage
	if errors.Is(err, sandbox.ErrUnsupported) && optional {
		m.lackedImage, spec.Image, spec.Root = spec.Image, "", false
		box, err = m.workspace.runner.Backend.Create(ctx, spec)
	}
	if errors.Is(err, sandbox.ErrUnsupported) {
		return unsupported(fmt.Sprintf("%v; run `pipeproof doctor` to see what Docker lacks, or %s", err, running.GiveCommand))
	}
	m.box, m.hasRoot, m.inImage = box, spec.Root, spec.Image != ""
	return err
}

func imageOf(container *pipeline.Container, x *expander) string {
	if whole, ok := x.value(container.Node).(*eval.Object); ok && container.Node.HasExpr() {
		return whole.Text("image")
	}
	return x.text(container.Image)
}

func usesSudo(step *pipeline.Step) bool {
	return slices.ContainsFunc(shell.ParseText(step.Run.Text()).Commands, func(c *shell.Command) bool {
		return slices.Contains(c.Launcher, "sudo")
	})
}

func serviceOf(container *pipeline.Container, x *expander) sandbox.Service {
	service := sandbox.Service{Name: container.Name, Image: imageOf(container, x)}
	for name, value := range x.texts(container.Env).All {
		service.Env = append(service.Env, name+"="+eval.Text(value))
	}
	for _, mapping := range leaves(x.value(container.Ports)) {
		mapping, _, _ = strings.Cut(mapping, "/")
		parts := strings.Split(mapping, ":")
		inner, _ := strconv.Atoi(parts[len(parts)-1])
		local, _ := strconv.Atoi(parts[max(0, len(parts)-2)])
		if inner > 0 && local > 0 {
			service.Ports = append(service.Ports, sandbox.Port{Local: local, Service: inner})
		}
	}
	options := words(x.text(container.Options))
	for i, option := range options {
		name, value, joined := strings.Cut(option, "=")
		if !joined && i+1 < len(options) {
			value = options[i+1]
		}
		applyOption(&service, name, value)
	}
	return service
}

// applyOption takes the options of `docker create` that say how a service starts
// and when it is ready. The others, such as --privileged, are never passed on.
func applyOption(service *sandbox.Service, name, value string) {
	duration, _ := time.ParseDuration(value)
	switch name {
	case "--health-cmd":
		service.Health.Command = value
	case "--health-interval":
		service.Health.Interval = duration
	case "--health-timeout":
		service.Health.Timeout = duration
	case "--health-start-period":
		service.Health.StartPeriod = duration
	case "--health-retries":
		service.Health.Retries, _ = strconv.Atoi(value)
	case "--entrypoint":
		service.Entrypoint = []string{value}
	case "-e", "--env":
		service.Env = append(service.Env, value)
	}
}

func serviceContext(service sandbox.Service) *eval.Object {
	ports := &eval.Object{}
	for _, port := range service.Ports {
		ports.Set(strconv.Itoa(port.Service), strconv.Itoa(port.Local))
	}
	return eval.ObjectOf("id", service.Name, "ports", ports)
}
