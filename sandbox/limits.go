package sandbox

import (
	"cmp"
	"runtime"
	"time"
)

// Cap names one of the [Limits].
type Cap string

// The caps.
const (
	CapMemory    Cap = "memory"
	CapProcesses Cap = "processes"
	CapCPU       Cap = "cpu"
	CapDisk      Cap = "disk"
	CapOutput    Cap = "output"
	CapTime      Cap = "time"
)

// Gap is a cap that a machine cannot enforce in full.
type Gap struct {
	Cap Cap `json:"cap"`
	// Reason says what holds in its place.
	Reason string `json:"reason"`
	// Mend says how to close the gap.
	Mend string `json:"mend"`
}

// Limits cap one sandbox. Sizes are in bytes.
type Limits struct {
	Memory    int64   `json:"memory,omitempty"`
	Processes int     `json:"processes,omitempty"`
	CPUs      float64 `json:"cpus,omitempty"`
	Disk      int64   `json:"disk,omitempty"`
	// Output caps what one command prints.
	Output int64 `json:"output,omitempty"`
	// Time caps the sandbox's life.
	Time time.Duration `json:"time,omitempty"`
}

// DefaultLimits apply where the operator sets none. They are those of GitHub's
// standard Linux runner, as far as this machine allows.
func DefaultLimits() Limits { return limitsFor(hostMemory(), runtime.NumCPU()) }

// limitsFor takes a machine's memory, which is 0 when unknown, and its cores.
func limitsFor(memory int64, cores int) Limits {
	const keptForHost = 1 << 30
	limits := Limits{Memory: 16 << 30, Processes: 8192, CPUs: 4, Disk: 14 << 30, Output: 64 << 20, Time: 6 * time.Hour}
	return limits.Lower(Limits{Memory: max(memory-keptForHost, memory/2), CPUs: float64(cores)})
}

// OrDefault returns l with the default for each cap that is not set.
func (l Limits) OrDefault() Limits {
	d := DefaultLimits()
	return Limits{
		Memory:    cmp.Or(l.Memory, d.Memory),
		Processes: cmp.Or(l.Processes, d.Processes),
		CPUs:      cmp.Or(l.CPUs, d.CPUs),
		Disk:      cmp.Or(l.Disk, d.Disk),
		Output:    cmp.Or(l.Output, d.Output),
		Time:      cmp.Or(l.Time, d.Time),
	}
}

// Lower returns l with each cap reduced to the wanted one, where that is set and smaller.
func (l Limits) Lower(wanted Limits) Limits {
	return Limits{
		Memory:    lower(l.Memory, wanted.Memory),
		Processes: lower(l.Processes, wanted.Processes),
		CPUs:      lower(l.CPUs, wanted.CPUs),
		Disk:      lower(l.Disk, wanted.Disk),
		Output:    lower(l.Output, wanted.Output),
		Time:      lower(l.Time, wanted.Time),
	}
}

func lower[T ~int | ~int64 | ~float64](limit, wanted T) T {
	if wanted > 0 && wanted < limit {
		return wanted
	}
	return limit
}
