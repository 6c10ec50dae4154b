package testcount

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/pipeproof/pipeproof/engine/internal/ecosystem"
)

// stepStart is a file that is as old as the step. What is older was not written by the step.
const stepStart = scratch + "/began"

// makeStepStart falls back on whole seconds, which is all that BusyBox's touch takes.
const makeStepStart = `touch -d "@$2" "$1" || touch -d "@${2%.*}" "$1"`

func (r *reading) markStepStart(ctx context.Context) error {
	began := r.machine.StepBegan()
	_, _, err := r.shell(ctx, makeStepStart, stepStart, fmt.Sprintf("%d.%09d", began.Unix(), began.Nanosecond()))
	return err
}

// leftReport reads the report that a call wrote by itself. One that is old, broken or at odds with the exit code is not trusted.
func (r *reading) leftReport(ctx context.Context, plan rerun) (ran run, isTrusted bool, err error) {
	// Another call of the step may have written to the same file.
	if plan.left == "" || !r.isAloneInStep {
		return ran, false, nil
	}
	if err := r.markStepStart(ctx); err != nil {
		return ran, false, err
	}
	report, isWhole, err := r.shell(ctx, `[ -f "$1" ] && [ "$1" -nt "$2" ] && `+cmp.Or(plan.filter, "cat")+` "$1"`, plan.left, stepStart)
	ran = plan.parse(report)
	fitsExit := r.Call.Code != 0 || !ran.failed()
	return ran, isWhole && fitsExit && ran.missed == "" && len(ran.cases) > 0, err
}

// pathGiven returns the last value of some flags, as a path from a folder. It is "" if they have none.
func pathGiven(args []string, flags ecosystem.Words, folder string) string {
	given := only(args, "", flags)
	if len(given) == 0 {
		return ""
	}
	file := given[len(given)-1]
	if name, value, _ := strings.Cut(file, "="); flags.Has(name) {
		file = value
	}
	if file == "" || path.IsAbs(file) {
		return file
	}
	return path.Join(folder, file)
}
