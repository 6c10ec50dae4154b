package rig

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"time"
)

// Process is one pipeproof that can be killed and started again. Its folders and its log carry over.
type Process struct {
	Name, Dir string

	rig     *Rig
	command string
	env     []string
	cmd     *exec.Cmd
	ended   chan struct{}
	address atomic.Pointer[url.URL]
}

// Run starts serve, work or executor on a free port.
func (r *Rig) Run(ctx context.Context, name, command string, env ...string) (*Process, error) {
	p := &Process{Name: name, Dir: filepath.Join(r.Dir, name), rig: r, command: command, env: env}
	r.processes = append(r.processes, p)
	if err := os.MkdirAll(p.Dir, 0o755); err != nil {
		return nil, err
	}
	return p, p.Start(ctx)
}

// Start returns once the process listens.
func (p *Process) Start(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(p.Dir, "log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	earlier := len(p.Log())
	cmd := exec.Command(p.rig.binary, p.command, "--addr", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "DATABASE_URL=", "PIPEPROOF_OFFLINE=true", "PIPEPROOF_EGRESS_ALLOW=registries",
		"PIPEPROOF_DATA_DIR="+filepath.Join(p.Dir, "data"), "PIPEPROOF_CACHE_DIR="+filepath.Join(p.Dir, "cache"))
	cmd.Env, cmd.Stderr = append(cmd.Env, p.env...), log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	p.cmd, p.ended = cmd, ended
	go func() { _ = cmd.Wait(); close(ended) }()
	for listening := regexp.MustCompile(`Listening on (http://[\d.:]+)"`); ; {
		if found := listening.FindStringSubmatch(p.Log()[earlier:]); found != nil {
			address, err := url.Parse(found[1])
			p.address.Store(address)
			return err
		}
		select {
		case <-ended:
			return fmt.Errorf("%s ended as it started: %s", p.Name, p.Log()[earlier:])
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// URL is where it listens.
func (p *Process) URL() string { return p.address.Load().String() }

// Log returns all that it has logged.
func (p *Process) Log() string {
	data, _ := os.ReadFile(filepath.Join(p.Dir, "log")) // there is none before the first start
	return string(data)
}

// Kill gives it no time to do anything.
func (p *Process) Kill() { p.signal(syscall.SIGKILL) }

// Stop lets it drain, and returns its exit code.
func (p *Process) Stop() int {
	p.signal(syscall.SIGTERM)
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) signal(signal syscall.Signal) {
	p.address.Store(nil)
	if p.cmd != nil {
		_ = p.cmd.Process.Signal(signal) // it may have ended
		<-p.ended
	}
}

// MiB is its resident memory.
func (p *Process) MiB() float64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	var size, resident int
	_, _ = fmt.Sscan(string(data), &size, &resident) // one that has ended has none
	return float64(resident*os.Getpagesize()) / (1 << 20)
}

// Balance serves one address for several processes. Like a load balancer that has not
// yet noticed, it answers 502 for one that is down.
func Balance(processes ...*Process) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := processes[rand.IntN(len(processes))].address.Load()
		down := func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		if address == nil {
			down(w, r, nil)
			return
		}
		proxy := httputil.NewSingleHostReverseProxy(address)
		proxy.ErrorHandler, proxy.ErrorLog = down, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		proxy.ServeHTTP(w, r)
	}))
}
