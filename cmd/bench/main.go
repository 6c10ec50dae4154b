// Command bench measures Pipeproof beside its peers and baselines, in one run.
// Its arguments name the groups to run; with none, it runs them all.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// groups has one entry for each file of benchmarks. A group prints its figures,
// and returns an error when it cannot run or misses a target.
var groups = map[string]func(context.Context) error{
	"attack":    benchAttack,
	"audit":     benchAudit,
	"dashboard": benchDashboard,
	"defect":    benchDefect,
	"machine":   benchMachine,
	"prove":     benchProve,
	"repair":    benchRepair,
	"sandbox":   benchSandbox,
	"server":    benchServer,
	"siege":     benchSiege,
}

var binary = flag.String("binary", "bin/pipeproof", "the `program` to measure")

func main() {
	flag.Parse()
	os.Exit(run(flag.Args()))
}

func run(names []string) (code int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	known := slices.Sorted(maps.Keys(groups))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if groups[name] == nil {
			fmt.Fprintf(os.Stderr, "bench: %q is not one of %s\n", name, strings.Join(known, ", "))
			return 2
		}
	}
	// The runs that are measured stay out of the user's records.
	data, err := os.MkdirTemp("", "pipeproof-bench-")
	if err == nil {
		defer os.RemoveAll(data)
		err = os.Setenv("PIPEPROOF_DATA_DIR", data)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 1
	}
	for _, name := range names {
		fmt.Printf("== %s\n", name)
		if err := groups[name](ctx); err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", name, err)
			code = 1
		}
	}
	return code
}
