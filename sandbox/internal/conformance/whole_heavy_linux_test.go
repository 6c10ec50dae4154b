//go:build heavy

package conformance

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/images"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

// TestHeavyBuiltSystem runs the suite on the system that is built from the package registry, with its real sudo.
func TestHeavyBuiltSystem(t *testing.T) {
	tg := target{imageDir: filepath.Join(imagetest.SharedCacheDir(t), "images"), root: true, sudo: true}
	store, err := images.Open(images.Options{Dir: tg.imageDir})
	require.NoError(t, err)
	// The checks have time limits, so the build comes first.
	system, err := store.For(http.DefaultTransport, func(message string) { t.Log(message) }).System(t.Context())
	require.NoError(t, err)
	t.Cleanup(system.Release)

	checks := rootSuite()
	checks["LikeGitHubs"] = testLikeGitHubs
	runChecks(t, tg, checks)
}

func TestHeavyMachineWithoutRoot(t *testing.T) {
	tg := busyBoxMachines(t)
	runChecks(t, tg, suite)
	runChecks(t, tg, map[string]check{"DeepChain": testDeepChain})
}

func testLikeGitHubs(t *testing.T, tg target) {
	m, sleeper := tg.start(t, sandbox.Spec{}), newSleeper()
	assert.Equal(t, "runner\nroot\nnobody\n", m.run("id -un >/dev/stdout; sudo id -un; sudo -u nobody id -un"), "sudo has no warnings")
	assert.Equal(t, "1\n", m.run("echo 'int main(){}' | c++ -xc++ - -o /usr/local/bin/built; built; git init -q; curl -V >/dev/null; psql -V >/dev/null; jq -n 1"))
	assert.Equal(t, "UTF-8\n", m.run("LC_ALL=en_US.UTF-8 locale charmap"))

	hung := shell("sudo " + sleeper.command)
	hung.Timeout = 25 * poll
	exit, _ := m.exec(hung)
	assert.Equal(t, sandbox.CapTime, exit.Cap)
	sleeper.await(t, 0)
}
