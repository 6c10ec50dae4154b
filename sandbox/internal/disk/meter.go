package disk

import (
	"sync"
	"time"
)

// remeasureAfter bounds how long growth can hide behind what others delete.
const remeasureAfter = 20 * time.Second

// Meter tells when a sandbox has written more than it may. Measuring is slow, so
// it is done only once the whole file system has lost enough space for that.
type Meter struct {
	dir   string
	limit int64

	mu       sync.Mutex
	free     int64
	atMost   int64
	measured time.Time
}

// NewMeter starts from nothing written to the file system that holds dir.
func NewMeter(dir string, limit int64) *Meter {
	return &Meter{dir: dir, limit: limit, free: Free(dir), measured: time.Now()}
}

// Full reports whether the limit is reached. It calls measure only when it may be.
func (m *Meter) Full(measure func() int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	free := Free(m.dir)
	m.atMost += max(m.free-free, 0)
	m.free = free
	// Half the limit leaves room for what others free between two looks.
	if m.atMost < m.limit/2 && time.Since(m.measured) < remeasureAfter {
		return false
	}
	used := measure()
	m.atMost, m.measured = used/2, time.Now()
	return used >= m.limit
}
