package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

func testSnapshots(t *testing.T, tg target) {
	const list = "echo *; cat kept /tmp/kept"
	f := tg.fixture(t, sandbox.Limits{})
	original := f.start(sandbox.Spec{})
	original.run("echo one >kept; echo temp >/tmp/kept; mkdir folder; touch folder/file deleted")
	first := original.snapshot()
	original.run("echo two >>kept; rm deleted; mv folder moved")
	second := original.snapshot()
	original.run("echo three >>kept")
	require.NoError(t, original.Destroy())

	early := f.start(sandbox.Spec{From: first})
	require.NoError(t, first.Release())
	require.NoError(t, first.Release())
	assert.Equal(t, "deleted folder kept\none\ntemp\n", early.run(list), "a released snapshot lasts for those who use it")
	early.run("echo early >kept")
	_, err := f.Create(t.Context(), sandbox.Spec{From: first})
	require.ErrorContains(t, err, "released")

	late := f.start(sandbox.Spec{From: second})
	assert.Equal(t, "kept moved\none\ntwo\ntemp\n", late.run(list))
	assert.Equal(t, "file\n", late.run("ls moved"))
	assert.Equal(t, "early\ntemp\n", f.start(sandbox.Spec{From: early.snapshot()}).run("cat kept /tmp/kept"))
}

func testDeepChain(t *testing.T, tg target) {
	const depth = 60
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{})
	var last sandbox.Snapshot
	for step := range depth {
		m.run(fmt.Sprintf("touch step%d; echo >>log", step))
		last = m.snapshot()
	}
	counts := f.start(sandbox.Spec{From: last}).run("ls step* | wc -l; wc -l <log")
	assert.Equal(t, []string{"60", "60"}, strings.Fields(counts))
}

// A job can leave a link where a later sandbox's mount point will be made.
func testSnapshotLinks(t *testing.T, tg target) {
	outside := publicDir(t)
	require.NoError(t, os.Chmod(outside, 0o777))
	f := tg.fixture(t, sandbox.Limits{})
	m := f.start(sandbox.Spec{})
	m.run("ln -s " + outside + " absolute; ln -s ../../../../../../../../../../.." + outside + " relative")
	from := m.snapshot()
	for _, link := range []string{"absolute", "relative"} {
		cache := sandbox.Cache{Scope: "repo", Name: "go", Target: sandbox.Home + "/" + link + "/cache"}
		if _, err := f.Create(t.Context(), sandbox.Spec{From: from, Caches: []sandbox.Cache{cache}}); err != nil {
			assert.NotErrorIs(t, err, sandbox.ErrUnavailable, "the machine is not at fault")
		}
	}
	made, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Empty(t, made)
}

func cached(scope, name string) sandbox.Spec {
	return sandbox.Spec{Caches: []sandbox.Cache{{Scope: scope, Name: name, Target: sandbox.Home + "/.cache/build"}}}
}

func testCaches(t *testing.T, tg target) {
	f := tg.fixture(t, sandbox.Limits{})
	writer := f.start(cached("repo@main", "go"))
	writer.run("touch .cache/build/object .cache/beside")
	from := writer.snapshot()

	other := tg.fixtureIn(t, f.dir, sandbox.Limits{}, 0)
	assert.Equal(t, "object\n", other.start(cached("repo@main", "go")).run("ls .cache/build"))
	assert.Empty(t, f.start(cached("repo@pull", "go")).run("ls .cache/build"))
	assert.Equal(t, ".cache/beside\n", f.start(sandbox.Spec{From: from}).run("find .cache -type f"))
}

func testEviction(t *testing.T, tg target) {
	const fill = "mkdir .cache/build/d; head -c 2000000 /dev/zero >.cache/build/d/object; chmod 0 .cache/build/d"
	dir := imagetest.CacheDir(t)
	use := func(name, script string) string {
		f := tg.fixtureIn(t, dir, sandbox.Limits{}, 5<<20)
		defer func() { require.NoError(t, f.Close()) }()
		return f.start(cached("repo", name)).run(script)
	}
	use("busy", fill)
	busy := tg.fixtureIn(t, dir, sandbox.Limits{}, 5<<20).start(cached("repo", "busy"))
	use("old", fill)
	use("new", fill)

	assert.Equal(t, "d\n", busy.run("ls .cache/build"), "the oldest is in use by another back end")
	assert.Equal(t, "d\n", use("new", "ls .cache/build"))
	assert.Empty(t, use("old", "ls .cache/build"))
}
