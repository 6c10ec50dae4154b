package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/backends"
)

// benchMachine starts the system that a job with sudo gets. It is built first, unless the user's cache has it.
func benchMachine(ctx context.Context) error {
	const target, precision = 3, 100 * time.Microsecond
	host, err := config.HostFromEnv()
	if err != nil {
		return err
	}
	store, err := backends.OpenImages(host)
	if err != nil {
		return err
	}
	defer store.Close()
	backend, err := backends.OpenBubblewrap(host)
	if err != nil {
		return err
	}
	defer backend.Close()
	images := store.For(http.DefaultTransport, func(message string) { fmt.Println(message) })
	start, err := startFromSnapshot(ctx, backend, sandbox.Spec{Root: true, Images: images})
	if err != nil {
		return err
	}
	ours, docker, err := besideDockerRun(ctx, start)
	if err != nil {
		return err
	}
	ratio := float64(docker) / float64(ours)
	fmt.Printf("start a whole machine from a 30,000-file snapshot: %v; docker run: %v; %.1f times faster (target: at least %d)\n",
		ours.Round(precision), docker.Round(precision), ratio, target)
	if ratio < target {
		return errors.New("a whole machine's start misses its target against docker run")
	}
	return nil
}
