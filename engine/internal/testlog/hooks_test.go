package testlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCauseIsWhatAHookSaysAndNotItsName(t *testing.T) {
	const complaint = "shop/orders.py:12:89: E501 line too long (101 > 88 characters)"
	failure, err := Triage(strings.NewReader("flake8......Failed\n- hook id: flake8\n- exit code: 1\n\n" + complaint + "\n"))
	require.NoError(t, err)
	assert.Equal(t, complaint, failure.Cause)
}

func TestTheCauseIsFoundBehindAnActionThatNamesEachStream(t *testing.T) {
	failure, err := Triage(strings.NewReader("stdout: lint: commands[0]> black --check .\nstderr: would reformat shop/orders.py\n##[error]Tox failed\n"))
	require.NoError(t, err)
	assert.Equal(t, "would reformat shop/orders.py", failure.Cause)
}
