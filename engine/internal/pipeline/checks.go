package pipeline

import (
	"cmp"
	"slices"
	"strings"
)

// Provides reports whether the job, one of its legs or a job that it calls is among these checks.
func (j *Job) Provides(checks []string) bool {
	name := cmp.Or(j.Name.Text(), j.ID)
	return slices.ContainsFunc(checks, func(check string) bool {
		return check == name || check == j.ID || strings.HasPrefix(check, name+" (") || strings.HasPrefix(check, name+" / ")
	})
}
