package main

import (
	"os"
	"testing"
)

// asProgram makes the test binary be pipeproof itself, for tests that need real processes.
const asProgram = "PIPEPROOF_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}
