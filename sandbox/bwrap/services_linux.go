package bwrap

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/box"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

const (
	// timeToListen is how long a healthy service is given to open a port. One that opens none still counts as started.
	timeToListen = 30 * time.Second
	timeToStop   = 30 * time.Second
	maxSmallFile = 4 << 20
)

// service is one that is running.
type service struct {
	serviceLayout
	client *guest.Client
	// command is its server, as the image and the spec give it together.
	command sandbox.Command
	log     logTail
	// ended is closed once code is set.
	ended chan struct{}
	code  int
}

// startServices starts them all before it waits for any, since one may need another.
func (w *whole) startServices(ctx context.Context) error {
	w.services = nil
	for i, layout := range w.layout.services {
		started, err := w.startService(ctx, i, layout)
		if err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service %s: %w", layout.Name, err))
		}
		w.services = append(w.services, started)
	}
	waiting, cancel := context.WithTimeoutCause(ctx, min(box.HealthTimeout, w.spec.Limits.Time), errors.New("it was not healthy in time"))
	defer cancel()
	for _, s := range w.services {
		if err := w.awaitReady(waiting, s); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("the service %s did not start: %w, and its log ends %q", s.Name, err, s.log.String()))
		}
	}
	return nil
}

func (w *whole) startService(ctx context.Context, index int, layout serviceLayout) (*service, error) {
	s := &service{serviceLayout: layout, ended: make(chan struct{})}
	plan := w.containerPlan(layout.image, servicePart(index, systemPart))
	plan.Root = layout.Image != ""
	if !plan.Root {
		plan.Workspace, plan.OwnWorkspace, plan.Mounts = w.workspaceDir(), new(w.overlay(servicePart(index, workspacePart))), w.spec.Mounts
	}
	started, err := w.startContainer(ctx, plan)
	if err != nil {
		return nil, err
	}
	s.client = started.client
	s.command = sandbox.Command{Args: commandLine(layout.image, layout.Entrypoint, layout.Args), Dir: sandbox.Home, Stdout: &s.log, Stderr: &s.log}
	home := sandbox.Home
	if plan.Root {
		s.command.Dir, s.command.Env = cmp.Or(layout.image.WorkDir, "/"), layout.image.Env
		home, err = actAs(ctx, s.client, layout.image.User)
		if err != nil {
			return nil, err
		}
	}
	s.command.Env = box.LastWins(slices.Concat([]string{"HOME=" + home, "HOSTNAME=" + hostname}, s.command.Env, layout.Env))
	if len(s.command.Args) == 0 {
		return nil, errors.New("its image names no program to run")
	}
	go func() {
		defer close(s.ended)
		s.code, _ = s.client.Exec(context.Background(), s.command, true) // it ends with the machine, at the latest
	}()
	return s, nil
}

// actAs makes a container's commands run as the user that its image names, and returns that user's home.
func actAs(ctx context.Context, client *guest.Client, name string) (string, error) {
	accounts, _ := client.ReadFile(ctx, "/etc/passwd", maxSmallFile) // a number needs no account
	groups, _ := client.ReadFile(ctx, "/etc/group", maxSmallFile)
	found, err := user.GetExecUser(name, &user.ExecUser{Home: "/"}, bytes.NewReader(accounts), bytes.NewReader(groups))
	if err != nil {
		return "", err
	}
	account := guest.User{UID: uint32(found.Uid), GID: uint32(found.Gid)}
	for _, group := range found.Sgids {
		account.Groups = append(account.Groups, uint32(group))
	}
	client.ActAs(account)
	return found.Home, nil
}

// awaitReady waits for the health check, and then for a port. The official
// database images pass their checks while they still set up, with no port open.
func (w *whole) awaitReady(ctx context.Context, s *service) error {
	check, health := s.healthCheck()
	if len(check.Args) > 0 {
		healthy, err := w.poll(ctx, s, box.TimeToGetHealthy(health), func() bool {
			attempt, cancel := context.WithTimeout(ctx, cmp.Or(health.Timeout, 30*time.Second))
			defer cancel()
			code, err := s.client.Exec(attempt, check, true)
			return err == nil && code == 0
		})
		if !healthy {
			return cmp.Or(err, errors.New("its health check kept failing"))
		}
	}
	ports := s.ports()
	if len(ports) == 0 {
		return nil
	}
	_, err := w.poll(ctx, s, timeToListen, func() bool { return w.listensOnAny(ctx, ports) })
	return err
}

// poll reports whether done came true in time. It fails if the service or the sandbox ends first.
func (w *whole) poll(ctx context.Context, s *service, patience time.Duration, done func() bool) (bool, error) {
	const firstPause, longestPause = 10 * time.Millisecond, 500 * time.Millisecond
	deadline := time.Now().Add(patience)
	for pause := firstPause; !done(); pause = min(pause*3/2, longestPause) {
		if passed := w.Overrun(ctx); passed != "" {
			return false, fmt.Errorf("it reached the sandbox's %s cap", passed)
		}
		select {
		case <-s.ended:
			return false, fmt.Errorf("it exited with %d", s.code)
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(pause):
		}
		if time.Now().After(deadline) {
			return done(), nil
		}
	}
	return true, nil
}

// healthCheck returns the spec's check or else the image's. With neither, the command has no Args.
func (s *service) healthCheck() (sandbox.Command, sandbox.Health) {
	check, health := sandbox.Command{Env: s.command.Env, Dir: s.command.Dir, Stdout: io.Discard, Stderr: io.Discard}, s.Health
	switch {
	case health.Command != "":
		check.Args = []string{"/bin/sh", "-c", health.Command}
	case s.image != nil:
		own := s.image.Health
		check.Args = s.image.HealthArgs
		health = sandbox.Health{
			Interval: cmp.Or(health.Interval, own.Interval), Timeout: cmp.Or(health.Timeout, own.Timeout),
			StartPeriod: cmp.Or(health.StartPeriod, own.StartPeriod), Retries: cmp.Or(health.Retries, own.Retries),
		}
	}
	return check, health
}

func (s *service) ports() (ports []int) {
	for _, port := range s.Ports {
		ports = append(ports, port.Service)
	}
	if len(ports) == 0 && s.image != nil {
		return s.image.Ports
	}
	return ports
}

// listensOnAny reads the kernel's table of sockets, since a trial connection could upset a server.
func (w *whole) listensOnAny(ctx context.Context, ports []int) bool {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		content, _ := w.supervisor.ReadFile(ctx, table, maxSmallFile) // IPv6 may be off
		if slices.ContainsFunc(listeningPorts(string(content)), func(port int) bool { return slices.Contains(ports, port) }) {
			return true
		}
	}
	return false
}

func listeningPorts(table string) (ports []int) {
	const localAddress, state, listening = 1, 3, "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= state || fields[state] != listening {
			continue
		}
		_, hex, _ := strings.Cut(fields[localAddress], ":")
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
			ports = append(ports, int(port))
		}
	}
	return ports
}

// stopServices has each service write what it holds to its files, and end. It
// is [sandbox.ErrBusy], and stops none, if one of them would lose something.
func (w *whole) stopServices(ctx context.Context) error {
	for _, s := range w.services {
		if !s.Durable || s.hasEnded() {
			return fmt.Errorf("%w: the service %s", sandbox.ErrBusy, s.Name)
		}
	}
	for _, s := range w.services {
		if err := s.client.Signal(ctx, int(s.stopSignal())); err != nil {
			return fmt.Errorf("stop the service %s: %w", s.Name, err)
		}
	}
	waiting, cancel := context.WithTimeoutCause(ctx, timeToStop, errors.New("it did not end in time"))
	defer cancel()
	for _, s := range w.services {
		select {
		case <-s.ended:
		case <-waiting.Done():
			return fmt.Errorf("stop the service %s for a snapshot: %w", s.Name, context.Cause(waiting))
		}
	}
	return nil
}

func (s *service) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

func (s *service) stopSignal() unix.Signal {
	name := s.StopSignal
	if s.image != nil {
		name = cmp.Or(name, s.image.StopSignal)
	}
	number, _ := strconv.Atoi(name)
	return cmp.Or(unix.Signal(number), unix.SignalNum("SIG"+strings.TrimPrefix(name, "SIG")), unix.SIGTERM)
}

// logTail keeps the end of a service's output.
type logTail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *logTail) Write(p []byte) (int, error) {
	const limit = 1024
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-limit):]
	return len(p), nil
}

func (t *logTail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.kept))
}
