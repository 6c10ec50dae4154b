package engine_test

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
)

// runWithImages runs a repository under bubblewrap, with a registry on loopback that REGISTRY
// stands for. It has the images busybox and web. system is the operator's image.
func runWithImages(t *testing.T, system string, files map[string]string) map[string]record.Job {
	registry := imagetest.Start()
	t.Cleanup(registry.Close)
	_, err := registry.PushBusyBox("busybox", v1.Config{Env: []string{"FROM_IMAGE=yes"}})
	require.NoError(t, err)
	_, err = registry.PushBusyBox("web", v1.Config{Cmd: strings.Fields("httpd -f -p 80 -h /bin")})
	require.NoError(t, err)

	dir := t.TempDir()
	for name, text := range files {
		writeFiles(t, dir, map[string]string{name: strings.ReplaceAll(text, "REGISTRY", registry.Host)})
	}
	e, err := engine.New(engine.Options{Host: config.Host{
		CacheDir: imagetest.CacheDir(t), EgressAllow: []string{registry.Host}, Backend: "bwrap", Image: registry.Host + "/" + system,
	}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Close()) })
	run, err := e.Run(t.Context(), engine.Request{Source: engine.Source{Dir: dir}})
	require.NoError(t, err)
	jobs := map[string]record.Job{}
	for _, job := range run.Jobs {
		jobs[job.ID] = job
	}
	return jobs
}

func TestImagesRunWithNoDockerEngine(t *testing.T) {
	t.Parallel()
	jobs := runWithImages(t, "busybox", map[string]string{
		"marker": "",
		"act/action.yml": `inputs: {who: {default: two words}}
runs:
  using: docker
  image: docker://REGISTRY/busybox
  entrypoint: sh
  env: {GREETING: hello}
  args: [-c, 'echo "said=$GREETING $0, $INPUT_WHO" >>$GITHUB_OUTPUT', "${{ inputs.who }}"]
`,
		"built/action.yml": "runs: {using: docker, image: Dockerfile}\n",
		"ci.yml": `on: push
jobs:
  container:
    runs-on: ubuntu-latest
    container: REGISTRY/busybox
    services:
      web: {image: REGISTRY/web, ports: ["8080:80"]}
    steps:
      - uses: actions/checkout@v4
      - run: |
          test -f marker && test "$FROM_IMAGE" = yes && test ! -e /usr/bin/git
          sudo touch /etc/changed
          wget -Y off -qO /dev/null http://web/sh
          wget -Y off -qO /dev/null http://localhost:${{ job.services.web.ports[80] }}/sh
  image-step:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: docker://REGISTRY/busybox
        with: {entrypoint: cp, args: /github/workspace/marker copy}
      - run: test -f copy
  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - {id: act, uses: ./act}
      - run: test "${{ steps.act.outputs.said }}" = "hello two words, two words"
  failing-action:
    runs-on: ubuntu-latest
    steps: [{uses: "docker://REGISTRY/busybox", with: {args: "false"}}]
  dockerfile:
    runs-on: ubuntu-latest
    steps: [{uses: actions/checkout@v4}, {uses: ./built}]
  elsewhere:
    runs-on: ubuntu-latest
    container: images.test/node:22
    steps: [{run: "true"}]
`,
	})
	for _, id := range []string{"container", "image-step", "action"} {
		assert.Equal(t, record.JobSuccess, jobs[id].Conclusion, "%s: %s\n%s", id, jobs[id].Reason, jobs[id].Log)
	}
	assert.Equal(t, record.JobFailure, jobs["failing-action"].Conclusion, jobs["failing-action"].Reason)
	for id, reason := range map[string]string{"dockerfile": "built from a Dockerfile", "elsewhere": "images.test: not on the egress allowlist"} {
		assert.Equal(t, record.JobInconclusive, jobs[id].Conclusion, id)
		assert.Contains(t, jobs[id].Reason, reason)
	}
}

// rootInHiding has jobs whose text does not say sudo.
var rootInHiding = map[string]string{
	"install.sh": "#!/bin/sh\nsudo touch /etc/installed\ntest -e /etc/installed\n",
	"ci.yml": `on: push
jobs:
  script:
    runs-on: ubuntu-latest
    steps: [{uses: actions/checkout@v4}, {run: ./install.sh}]
  local-bin:
    runs-on: ubuntu-latest
    steps: [{run: touch /usr/local/bin/installed}]
`,
}

func TestAJobThatTurnsOutToNeedRootRunsAgainWithIt(t *testing.T) {
	t.Parallel()
	jobs := runWithImages(t, "busybox", rootInHiding)
	require.Len(t, jobs, 2)
	for id, job := range jobs {
		assert.Equal(t, record.JobSuccess, job.Conclusion, "%s: %s\n%s", id, job.Reason, job.Log)
	}
}

func TestWithoutRootAnInstallIsLeftOut(t *testing.T) {
	t.Parallel()
	jobs := runWithImages(t, "missing", map[string]string{"ci.yml": `on: push
jobs:
  needs-it:
    runs-on: ubuntu-latest
    steps: [{run: sudo apt-get install -y libfoo-dev}, {run: test -f /usr/include/foo.h}]
  passes-anyway:
    runs-on: ubuntu-latest
    steps: [{run: sudo apt-get install -y libfoo-dev}]
`})
	assert.Equal(t, record.JobInconclusive, jobs["needs-it"].Conclusion)
	assert.Contains(t, jobs["needs-it"].Reason, "libfoo-dev` was left out")
	assert.Equal(t, record.JobSuccess, jobs["passes-anyway"].Conclusion)
}

func TestAJobThatCannotHaveRootIsNotRed(t *testing.T) {
	t.Parallel()
	jobs := runWithImages(t, "missing", rootInHiding)
	require.Len(t, jobs, 2)
	for id, job := range jobs {
		assert.Equal(t, record.JobInconclusive, job.Conclusion, id)
		assert.Contains(t, job.Reason, "as the sandbox had no root")
		assert.Contains(t, strings.Join(job.Notes, "\n"), "PIPEPROOF_SANDBOX_IMAGE")
	}
}
