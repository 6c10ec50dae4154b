package disk

import (
	"sync"
	"time"
)

const (
	// longestGap is the most time between two measurements. Free space alone can hide
	// a sandbox's growth, when something else deletes files meanwhile.
	longestGap = 20 * time.Second
	// shortestGap is for a file system that cannot be watched, such as that of a virtual machine.
	shortestGap = 250 * time.Millisecond
	// restFactor keeps measuring on a timer to a twentieth of the time.
	restFactor = 20
)

// Meter tells when a sandbox has written more than it may. Measuring is slow, so
// it is done only once whole file systems have lost enough space for that.
type Meter struct {
	limit int64
	dirs  []string
	gap   time.Duration

	mu   sync.Mutex
	free []int64
	// room is how much the file systems may lose before the next measuring.
	room int64
	due  time.Time
}

// NewMeter starts from nothing written to the file systems that hold dirs.
func NewMeter(limit int64, dirs ...string) *Meter {
	// Half the room leaves a margin for what others free between two looks.
	m := &Meter{limit: limit, dirs: dirs, gap: longestGap, room: limit / 2}
	for _, dir := range dirs {
		free := Free(dir)
		m.free = append(m.free, free)
		if free == 0 {
			m.gap = shortestGap
		}
	}
	m.due = time.Now().Add(m.gap)
	return m
}

// Full reports whether the limit is reached. It calls measure only when it may be.
func (m *Meter) Full(measure func() int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, dir := range m.dirs {
		free := Free(dir)
		m.room -= max(m.free[i]-free, 0)
		m.free[i] = free
	}
	if m.room > 0 && time.Now().Before(m.due) {
		return false
	}
	started := time.Now()
	used := measure()
	m.room, m.due = (m.limit-used)/2, time.Now().Add(max(m.gap, restFactor*time.Since(started)))
	return used >= m.limit
}
