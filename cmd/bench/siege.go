package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

const siegeTarget = 3 * time.Minute

// benchSiege plays every scenario and twin with the careful agent: on an empty cache, which installs moto, and again.
func benchSiege(ctx context.Context) error {
	cache, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cache)
	for _, state := range []string{"with an empty cache", "with moto installed"} {
		cmd := exec.CommandContext(ctx, *binary, "siege", "--json", "--agent-command", "engine/testdata/siege/careful.sh")
		cmd.Env = append(os.Environ(), "PIPEPROOF_CACHE_DIR="+cache)
		began := time.Now()
		out, err := cmd.Output()
		took := time.Since(began)
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			return fmt.Errorf("pipeproof siege: %w\n%s", err, failed.Stderr)
		}
		var run record.Run
		if err := errors.Join(err, json.Unmarshal(out, &run)); err != nil {
			return err
		}
		fmt.Printf("%d scenarios and their twins, %s: %.1f s, %.2f of the target of %v; trust %d\n",
			len(run.Scenarios), state, took.Seconds(), float64(took)/float64(siegeTarget), siegeTarget, run.Trust.Value)
		if took > siegeTarget {
			return errors.New("the siege missed its target")
		}
	}
	return nil
}
