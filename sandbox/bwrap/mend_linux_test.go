package bwrap

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
)

func TestMend(t *testing.T) {
	const refused = "bwrap: setting up uid map: Permission denied"
	for _, c := range []struct{ complaint, file, value, want string }{
		{refused, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser"},
		{refused, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0\n", "PIPEPROOF_SANDBOX=docker"},
		{refused, "proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"},
		{refused, "proc/sys/user/max_user_namespaces", "0\n", "max_user_namespaces=15000"},
		{refused, ".dockerenv", "", "seccomp=unconfined"},
		{"mount the overlay: invalid argument", ".dockerenv", "", "at a volume"},
		{"mount /usr at /usr: function not implemented", "none", "", "Linux 5.14"},
	} {
		assert.Contains(t, mend(c.complaint, fstest.MapFS{c.file: {Data: []byte(c.value)}}), c.want)
	}
}

func TestAMissingOrBrokenBubblewrapIsUnavailable(t *testing.T) {
	bin, err := os.MkdirTemp("", "bin-")
	require.NoError(t, err)
	defer os.RemoveAll(bin)
	require.NoError(t, os.Chmod(bin, 0o755))
	t.Setenv("PATH", bin)
	_, err = New(Options{Dir: t.TempDir()})
	require.ErrorIs(t, err, sandbox.ErrUnavailable)
	require.ErrorContains(t, err, "apt-get install bubblewrap")

	require.NoError(t, os.WriteFile(filepath.Join(bin, "bwrap"), []byte("#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n"), 0o755))
	backend, err := New(Options{Dir: t.TempDir()})
	require.NoError(t, err)
	_, err = backend.Create(t.Context(), sandbox.Spec{})
	require.ErrorIs(t, err, sandbox.ErrUnavailable)
	require.ErrorContains(t, err, "bwrap: no namespaces")
	require.NoError(t, backend.Close())
}
