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
	"github.com/pipeproof/pipeproof/engine/internal/runner/running"
	"github.com/pipeproof/pipeproof/engine/internal/runner/services"
	"github.com/pipeproof/pipeproof/sandbox"
)

// setting is the system and the services that a job's sandbox has.
type setting struct {
	image    string
	services []sandbox.Service
	extras
	// lackedImage is the image that a GitLab job goes without, and whyNoRoot why a job goes without root.
	lackedImage, whyNoRoot string
	standIns               []services.StandIn
}

// settingOf returns what a job asks for.
func (w *Workspace) settingOf(leg *Leg) (setting, error) {
	var s setting
	x := &expander{scope: eval.Scope{Contexts: leg.contexts}}
	if container := leg.Job.Container; container != nil {
		s.image = cmp.Or(leg.start.Image, imageOf(container, x))
	}
	var scripts strings.Builder
	for _, step := range leg.Steps {
		scripts.WriteString(step.Run.Text() + "\n")
	}
	for _, container := range leg.Job.Services {
		service := serviceOf(container, x)
		if service.Image == "" {
			continue // this is how a matrix leg goes without a service
		}
		// GitLab gives a job's variables to its services too.
		service.Env = append(assignments(leg.start.Variables), service.Env...)
		service.Durable = services.IsDurable(service.Image, scripts.String())
		s.services = append(s.services, service)
	}
	s.extras = extrasIn(leg, s.services).with(w.learnedAbout(leg))
	s.root = s.root || s.image != ""
	return s, x.err
}

// create starts the sandbox. What this machine cannot provide is replaced or left
// out where the job may pass all the same, and every later run gets that same setting.
func (m *Machine) create(ctx context.Context, leg *Leg, spec sandbox.Spec) error {
	w := m.workspace
	asked, err := w.settingOf(leg)
	if err != nil {
		return err
	}
	key, s := fmt.Sprintf("%s %#v", leg.key(), asked), asked
	if settled, known := w.settings.Load(key); known {
		s = settled.(setting)
	}
	guestMounts := spec.Mounts
	for {
		spec.Image, spec.Services, spec.Root, spec.Containers = s.image, s.services, s.root, s.containerActions
		spec.Mounts = withMounts(w.toolsFor(s).mounts, guestMounts)
		m.box, err = w.runner.Backend.Create(ctx, spec)
		if !errors.Is(err, sandbox.ErrUnsupported) {
			break
		}
		if !w.makeDo(ctx, leg, &s, err) {
			return unsupported(fmt.Sprintf("%v; `pipeproof doctor` says what this machine lacks, or %s", err, running.GiveCommand))
		}
	}
	if err != nil {
		return err
	}
	w.settings.Store(key, s)
	m.setting, m.hasRoot, m.inImage, m.allowsContainers = s, s.root, s.image != "", s.containerActions
	m.services = &eval.Object{}
	for _, service := range asked.services {
		m.services.Set(service.Name, serviceContext(service))
	}
	return nil
}

// withMounts adds the mounts that show something new.
func withMounts(mounts, more []sandbox.Mount) []sandbox.Mount {
	mounts = slices.Clone(mounts)
	for _, mount := range more {
		holdsIt := func(other sandbox.Mount) bool { return strings.HasPrefix(mount.Target+"/", other.Target+"/") }
		if !slices.ContainsFunc(mounts, holdsIt) {
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

// makeDo changes a setting that the back end refused, and reports false when nothing more can be changed.
func (w *Workspace) makeDo(ctx context.Context, leg *Leg, s *setting, refusal error) bool {
	if missing, ok := errors.AsType[*sandbox.ImageError](refusal); ok {
		if i := slices.IndexFunc(s.services, func(service sandbox.Service) bool { return service.Image == missing.Name }); i >= 0 {
			standIn, exists := services.Replace(ctx, w.runner.Tools, s.services[i])
			if exists {
				s.services = slices.Replace(slices.Clone(s.services), i, i+1, standIn.Service)
				s.standIns = append(slices.Clone(s.standIns), standIn)
			}
			return exists
		}
	}
	switch {
	case s.image != "" && leg.platform.Traits().ImageIsOptional:
		s.lackedImage, s.image, s.root = s.image, "", false
	case s.image == "" && s.root:
		s.root, s.whyNoRoot = false, refusal.Error()
	case s.containerActions:
		s.containerActions = false // the job gets as far as the first
	default:
		return false
	}
	return true
}

// noteSetting says how the sandbox differs from what the job asked for.
func (j *jobRun) noteSetting() {
	if j.setting.whyNoRoot != "" {
		j.note("it ran without root: %s", j.setting.whyNoRoot)
	}
	for _, standIn := range j.setting.standIns {
		if standIn.SameVersion {
			j.note("%s", standIn.Note)
		} else {
			j.Caveat(standIn.Note)
		}
	}
}

// assignments lists variables as NAME=value.
func assignments(variables *eval.Object) (list []string) {
	if variables == nil {
		return nil
	}
	for name, value := range variables.All {
		list = append(list, name+"="+eval.Text(value))
	}
	return list
}

func imageOf(container *pipeline.Container, x *expander) string {
	if whole, ok := x.value(container.Node).(*eval.Object); ok && container.Node.HasExpr() {
		return whole.Text("image")
	}
	return x.text(container.Image)
}

func serviceOf(container *pipeline.Container, x *expander) sandbox.Service {
	service := sandbox.Service{Name: container.Name, Image: imageOf(container, x), Env: assignments(x.texts(container.Env))}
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
