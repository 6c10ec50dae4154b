// Package lazy keeps work out of the program's start, which every audit pays for.
// It is the binary's own and promises no stable API.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a regular expression when it is first used.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
