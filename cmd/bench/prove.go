package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

const proofTarget = 3

// provedChanges each add a function to the attack's project, with a test that covers more or less of it.
var provedChanges = [][2]string{
	{"def vat(net):\n    return net * 2\n", "assert shop.vat(5) == 10"},
	{"def postage(net):\n    if net > 50:\n        return 0\n    return 5\n", "assert [shop.postage(n) for n in (1, 60)] == [5, 0]"},
	{"def rebate(net):\n    if net > 90:\n        return 9\n    return 0\n", "assert shop.rebate(1) == 0"},
}

// benchProve sets the proof of each change, with its base known, beside one fresh run of the job.
func benchProve(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	p := project{dir: filepath.Join(scratch, "shop"), state: scratch}
	job, err := p.freshJob(ctx)
	if err != nil {
		return err
	}
	var proofs []time.Duration
	for _, change := range provedChanges {
		files := map[string]string{
			"shop.py": attackedProject["shop.py"] + "\n\n" + change[0], "test_new.py": "import shop\n\n\ndef test_new():\n    " + change[1] + "\n",
		}
		if err := p.commit(ctx, files); err != nil {
			return err
		}
		base := fmt.Sprint("HEAD~", len(proofs)+1)
		if len(proofs) == 0 {
			if _, err := p.pipeproof(ctx, new(record.Run), "prove", base); err != nil {
				return err
			}
		}
		var run record.Run
		took, err := p.pipeproof(ctx, &run, "prove", base)
		if err != nil {
			return err
		}
		fmt.Printf("%.1f s: %s\n", took.Seconds(), run.ProofLine())
		proofs = append(proofs, took)
	}
	ratio := float64(slices.Sorted(slices.Values(proofs))[len(proofs)/2]) / float64(job)
	fmt.Printf("a fresh job: %.1f s; the median proof takes %.1f times that (target %d)\n", job.Seconds(), ratio, proofTarget)
	if ratio > proofTarget {
		return errors.New("the proof missed its target")
	}
	return nil
}
