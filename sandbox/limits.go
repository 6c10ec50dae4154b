package sandbox

import "time"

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

// DefaultLimits apply where the operator sets none.
func DefaultLimits() Limits {
	return Limits{Memory: 7 << 30, Processes: 2048, CPUs: 2, Disk: 14 << 30, Output: 64 << 20, Time: time.Hour}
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
