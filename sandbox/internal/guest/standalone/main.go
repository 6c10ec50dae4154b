// Command standalone is the guest by itself, for hosts whose own pipeproof
// cannot run in a Linux container. `make guest` builds it as pipeproof-guest.
package main

import (
	"fmt"
	"os"

	"github.com/pipeproof/pipeproof/sandbox/internal/guest"
)

// The guest takes over before main when it is started as one.
func main() {
	fmt.Fprintln(os.Stderr, "Pipeproof starts this program inside its containers, with the argument", guest.Arg)
	os.Exit(2)
}
