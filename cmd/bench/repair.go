package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/pipeproof/pipeproof/engine/record"
)

const (
	repairTarget = 2
	repairRounds = 3
	logBytes     = 100 << 20
	logTargetMiB = 100
)

// benchRepair breaks the formatting of the project that benchAttack uses, and sets the processor time of its repair beside that of a green run of its job.
func benchRepair(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	green, red := project{filepath.Join(scratch, "green"), scratch}, project{filepath.Join(scratch, "red"), scratch}
	files := maps.Clone(attackedProject)
	files["requirements.txt"] += "black==25.1.0\n"
	files[".github/workflows/ci.yml"] += "      - run: black --check .\n"
	if err := errors.Join(green.commit(ctx, files), red.commit(ctx, files)); err != nil {
		return err
	}
	if err := red.commit(ctx, map[string]string{"shop.py": files["shop.py"] + "\n\nCURRENCY = 'EUR'\n"}); err != nil {
		return err
	}
	// The first run fills the cache of downloads, which all the others then have.
	if _, err := green.pipeproof(ctx, new(record.Run), "run"); err != nil {
		return err
	}
	times := map[string][]time.Duration{}
	for range repairRounds {
		took, err := green.processorTime(ctx, new(record.Run), "run")
		if times["job"] = append(times["job"], took); err != nil {
			return err
		}
		for _, source := range []string{record.SourceFixer, record.SourceCache} {
			var result record.Repair
			took, err := red.processorTime(ctx, &result, "fix", "--no-model", fmt.Sprint("--fresh=", source == record.SourceFixer))
			times[source] = append(times[source], took)
			if err != nil {
				return err
			} else if result.Source != source {
				return fmt.Errorf("the patch came from the %s, and not the %s", result.Source, source)
			}
		}
	}
	// Other work on the machine only ever adds time.
	best := func(name string) float64 { return slices.Min(times[name]).Seconds() }
	job, fixer, cache := best("job"), best(record.SourceFixer), best(record.SourceCache)
	fmt.Printf("processor time of the job: %.1f s; a fixer's repair: %.1f s, %.2f times the job (target %d); a cache hit: %.1f s, %.2f times\n",
		job, fixer, fixer/job, repairTarget, cache, cache/job)
	if fixer > repairTarget*job {
		err = errors.New("a repair missed its target")
	}
	return errors.Join(err, benchTriage(ctx))
}

// processorTime counts the whole machine's, since a sandbox's processes are not all waited for by the command.
func (p project) processorTime(ctx context.Context, result any, args ...string) (time.Duration, error) {
	before, errBefore := busyTime()
	_, err := p.pipeproof(ctx, result, args...)
	after, errAfter := busyTime()
	return after - before, errors.Join(errBefore, err, errAfter)
}

func busyTime() (time.Duration, error) {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	var user, nice, system time.Duration
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d", &user, &nice, &system)
	return (user + nice + system) * tick, err
}

// benchTriage streams a large log in which every tenth line is one more failure.
func benchTriage(ctx context.Context) error {
	log, writer := io.Pipe()
	defer log.Close()
	go func() {
		out := bufio.NewWriter(writer)
		for size, i := 0, 0; size < logBytes; i++ {
			line := "tests/test_shop.py::test_total[%d] PASSED, and has quite a lot to say about it"
			if i%10 == 0 {
				line = "FAILED tests/test_shop.py::test_total[%d] - AssertionError: assert 1 == 2"
			}
			n, _ := fmt.Fprintf(out, "2026-01-02T03:04:05.1234567Z "+line+"\n", i)
			size += max(n, 1)
		}
		writer.CloseWithError(out.Flush())
	}()
	cmd := exec.CommandContext(ctx, *binary, "triage", "-")
	cmd.Stdin, cmd.Stderr = log, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	fmt.Printf("triage of a %d MiB log: %.1f s of processor time, %d MiB at most (target %d)\n", logBytes>>20, cmd.ProcessState.UserTime().Seconds(), peak, logTargetMiB)
	if peak >= logTargetMiB {
		return errors.New("triage missed its target")
	}
	return nil
}
