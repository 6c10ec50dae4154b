package docker

import (
	"context"
	"io"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// rootCapabilities let a container's root install packages and change user, and no more.
var rootCapabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"}

// confinement is what the job's container and its services have in common.
func (b *Backend) confinement(limits sandbox.Limits, from image) *container.HostConfig {
	const (
		leastMemory = 6 << 20 // the engine refuses less
		leastCPUs   = 0.01
		// gVisorThreads is what its kernel needs on the host, besides one thread for each of the job's.
		gVisorThreads = 1000
	)
	host := &container.HostConfig{
		Runtime: b.opts.Runtime, CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
		IpcMode: container.IPCModePrivate, ShmSize: limits.Memory / 2, Init: new(false), Tmpfs: map[string]string{},
	}
	// An image's volumes would lie outside every cap, so they are kept in memory.
	for path := range from.volumes {
		host.Tmpfs[path] = "exec,mode=1777"
	}
	if b.info.MemoryLimit {
		host.Memory = max(limits.Memory, leastMemory)
		host.MemorySwap = host.Memory
	}
	if b.info.PidsLimit {
		host.PidsLimit = new(int64(limits.Processes + guest.Threads))
		if b.gVisor() {
			*host.PidsLimit += gVisorThreads
		}
	}
	if b.info.CPUCfsQuota {
		host.NanoCPUs = int64(min(max(limits.CPUs, leastCPUs), float64(b.info.NCPU)) * 1e9)
	}
	return host
}

func (b *Backend) createContainer(ctx context.Context, config *container.Config, host *container.HostConfig) (string, error) {
	// The engine finishes a request that its client gave up on, and nobody would learn the id.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	config.Labels = map[string]string{ownerLabel: b.scratch.ID}
	created, err := b.engine.ContainerCreate(ctx, client.ContainerCreateOptions{Config: config, HostConfig: host})
	return created.ID, err
}

func (b *Backend) removeContainer(id string) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	_, err := b.engine.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// diedOfMemory waits for the engine to learn why a container has ended.
func (b *Backend) diedOfMemory(ctx context.Context, id string) bool {
	for ctx.Err() == nil {
		found, err := b.engine.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
		if err != nil {
			return false
		}
		if state := found.Container.State; state.OOMKilled || !state.Running {
			return state.OOMKilled
		}
		time.Sleep(pollInterval)
	}
	return false
}

// streams are a container's standard input and output as one connection.
type streams struct {
	*io.PipeReader
	attached client.ContainerAttachResult
}

func (b *Backend) attach(ctx context.Context, id string, stderr io.Writer) (*streams, error) {
	attached, err := b.engine.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, err
	}
	output, writer := io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(writer, stderr, attached.Reader)
		writer.CloseWithError(err)
	}()
	return &streams{PipeReader: output, attached: attached}, nil
}

func (s *streams) Write(p []byte) (int, error) { return s.attached.Conn.Write(p) }

func (s *streams) Close() error {
	s.attached.Close()
	return s.PipeReader.Close()
}
