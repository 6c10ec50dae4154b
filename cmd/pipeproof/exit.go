package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/pipeproof/pipeproof/engine"
)

const (
	exitPassed    = 0
	exitFailed    = 1 // the gate failed, or nothing was fixed
	exitBadInput  = 2 // wrong usage, or input that could not be read
	exitCannotRun = 3 // no sandbox, no database, no model
)

// reported ends the program with a code after the result has said why.
type reported int

func (r reported) Error() string { return fmt.Sprintf("exit status %d", int(r)) }

// cannotRun marks an error as the machine's fault, not the input's.
type cannotRun struct{ error }

func (c cannotRun) Unwrap() error { return c.error }

func exitCode(err error) int {
	if code, ok := errors.AsType[reported](err); ok {
		return int(code)
	}
	_, machine := errors.AsType[cannotRun](err)
	// Git's errors carry only its words.
	isDiskFull := strings.Contains(strings.ToLower(err.Error()), syscall.ENOSPC.Error()) || errors.Is(err, syscall.EDQUOT)
	if machine || isDiskFull || errors.Is(err, engine.ErrNoSandbox) || errors.Is(err, engine.ErrNoModel) || errors.Is(err, context.Canceled) {
		return exitCannotRun
	}
	return exitBadInput
}
