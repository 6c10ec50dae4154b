package backends

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox"
)

// counting is a back end that only counts, to show where auto sends a spec.
type counting struct {
	openErr, createErr      error
	opened, created, closed int
}

type ownSnapshot struct{ sandbox.Snapshot }

func (c *counting) Create(context.Context, sandbox.Spec) (sandbox.Sandbox, error) {
	c.created++
	return nil, c.createErr
}

func (c *counting) Gaps() []sandbox.Gap { return nil }

func (c *counting) Owns(from sandbox.Snapshot) bool { return from == ownSnapshot{} }

func (c *counting) Close() error {
	c.closed++
	return nil
}

func openWith(bubblewrap, docker *counting, sweep bool) (*auto, error) {
	return openAuto(context.Background(),
		func() (sandbox.Backend, error) { return asBackend(bubblewrap, bubblewrap.openErr) },
		func(context.Context) (containers, error) { docker.opened++; return docker, docker.openErr },
		sweep)
}

func create(a *auto, spec sandbox.Spec) error {
	_, err := a.Create(context.Background(), spec)
	return err
}

func unavailable(why string) error { return fmt.Errorf("%w: %s", sandbox.ErrUnavailable, why) }

func TestAutoOpensDockerOnlyWhenNeeded(t *testing.T) {
	bubblewrap, docker := &counting{}, &counting{}
	a, err := openWith(bubblewrap, docker, false)
	require.NoError(t, err)
	require.NoError(t, create(a, sandbox.Spec{}))
	assert.Zero(t, docker.opened)

	require.NoError(t, create(a, sandbox.Spec{Root: true}))
	assert.Zero(t, docker.opened, "bubblewrap has whole machines")

	bubblewrap.createErr = sandbox.ErrUnsupported
	for _, spec := range []sandbox.Spec{{Image: "node"}, {Root: true}, {From: ownSnapshot{}}} {
		require.NoError(t, create(a, spec))
	}
	bubblewrap.createErr = unavailable("out of namespaces")
	require.Error(t, create(a, sandbox.Spec{}), "a passing failure does not move jobs to another environment")
	require.NoError(t, a.Close())
	assert.Equal(t, counting{opened: 1, created: 3, closed: 1}, *docker)
	assert.Equal(t, 1, bubblewrap.closed)
}

func TestAutoFallsBackOnDocker(t *testing.T) {
	for _, bubblewrap := range []*counting{{openErr: unavailable("not installed")}, {createErr: unavailable("blocked")}} {
		docker := &counting{}
		a, err := openWith(bubblewrap, docker, false)
		require.NoError(t, err)
		require.NoError(t, create(a, sandbox.Spec{}))
		require.NoError(t, create(a, sandbox.Spec{}))
		assert.Equal(t, 2, docker.created)
		assert.LessOrEqual(t, bubblewrap.created, 1)
		require.NoError(t, a.Close())
	}
}

func TestAutoWithoutDocker(t *testing.T) {
	docker := &counting{openErr: unavailable("no engine")}
	a, err := openWith(&counting{createErr: &sandbox.ImageError{Name: "node", Err: errors.New("refused")}}, docker, true)
	require.NoError(t, err)
	assert.Equal(t, 1, docker.opened, "to sweep")
	err = create(a, sandbox.Spec{Image: "node"})
	require.ErrorIs(t, err, sandbox.ErrUnsupported)
	require.NotErrorIs(t, err, sandbox.ErrUnavailable)
	require.ErrorContains(t, err, "the image node could not be pulled: refused. Docker cannot stand in: no engine")

	_, err = openWith(&counting{openErr: unavailable("not installed")}, docker, false)
	require.EqualError(t, err, "no sandbox: not installed. Docker cannot stand in: no engine")
}

func TestOpenRefusesSettingsThatMakeNoSense(t *testing.T) {
	_, err := Open(t.Context(), config.Host{Backend: "podman"})
	require.ErrorContains(t, err, `PIPEPROOF_SANDBOX is "podman"`)
	_, err = Open(t.Context(), config.Host{Backend: Bubblewrap, Runtime: "runsc"})
	require.ErrorContains(t, err, "is for Docker")
}
