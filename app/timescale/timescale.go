// Package timescale shortens or lengthens all of the App's waits by one factor, so that
// previews and tests need not wait as long as a real server does.
//
// It is the binary's own and promises no stable API.
package timescale

import (
	"cmp"
	"time"
)

// FirstRetry is the usual wait before a job's first retry.
const FirstRetry = 2 * time.Second

// Factor multiplies waits. It is 1 on a server with the default settings.
type Factor float64

// ForFirstRetry returns the factor at which a first retry comes after wait. Zero gives 1.
func ForFirstRetry(wait time.Duration) Factor {
	return Factor(cmp.Or(wait, FirstRetry)) / Factor(FirstRetry)
}

// Of scales a wait.
func (f Factor) Of(usual time.Duration) time.Duration { return time.Duration(Factor(usual) * f) }
