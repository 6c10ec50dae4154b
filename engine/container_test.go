package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/docker/dockertest"
)

func TestAJobRunsInItsContainerBesideItsService(t *testing.T) {
	docker, err := dockertest.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, docker.Close()) })
	t.Setenv("DOCKER_HOST", docker.Host)

	dir, scratch := t.TempDir(), t.TempDir()
	writeFiles(t, scratch, map[string]string{"Dockerfile": "FROM " + dockertest.Image + "\nCMD httpd -f -p 80 -h /bin\n"})
	out, err := docker.Command(t.Context(), "build", "--network=none", "--tag=pipeproof-test/web", scratch).CombinedOutput()
	require.NoError(t, err, "%s", out)
	writeFiles(t, dir, map[string]string{"marker": "", "ci.yml": strings.ReplaceAll(`on: push
jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: IMAGE
      env: {WHERE: inside}
    services:
      web:
        image: pipeproof-test/web
        ports: ["8080:80"]
        options: --health-cmd "wget -qO /dev/null http://127.0.0.1/sh" --health-interval 200ms --health-retries 100
    steps:
      - uses: actions/checkout@v4
      - run: |
          test -f marker && test "$WHERE" = inside && test ! -e /usr/bin/git
          sudo touch /etc/changed
          wget -Y off -qO /dev/null http://web/sh
          wget -Y off -qO /dev/null http://localhost:${{ job.services.web.ports[80] }}/sh
`, "IMAGE", dockertest.Image)})

	e, err := engine.New(engine.Options{Host: config.Host{CacheDir: t.TempDir(), EgressAllow: []string{"registries"}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	run, err := e.Run(t.Context(), engine.Request{Source: engine.Source{Dir: dir}})
	require.NoError(t, err)
	assert.Equal(t, record.JobSuccess, run.Jobs[0].Conclusion, "%s\n%s", run.Jobs[0].Reason, run.Jobs[0].Log)
}
