package images

import (
	"archive/tar"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
	"github.com/pipeproof/pipeproof/sandbox/images/imagetest"
	"github.com/pipeproof/pipeproof/sandbox/internal/userns"
)

type world struct {
	t        *testing.T
	registry *imagetest.Registry
	store    *Store
	pulls    int
}

func newWorld(t *testing.T) *world {
	store, err := Open(Options{Dir: imagetest.CacheDir(t), ImageBytes: 1 << 20})
	require.NoError(t, err)
	w := &world{t: t, registry: imagetest.Start(), store: store}
	t.Cleanup(func() {
		w.registry.Close()
		assert.NoError(t, store.Close())
	})
	return w
}

// allowing returns the store as a job with that allowlist sees it.
func (w *world) allowing(hosts ...string) sandbox.Images {
	proxy, err := egress.New(egress.Options{Dir: w.t.TempDir(), Allow: hosts})
	require.NoError(w.t, err)
	w.t.Cleanup(func() { assert.NoError(w.t, proxy.Close()) })
	recording, err := proxy.NewRecording()
	require.NoError(w.t, err)
	session, err := recording.Open(egress.Record)
	require.NoError(w.t, err)
	return w.store.For(session, func(string) { w.pulls++ })
}

func (w *world) push(layers ...[]imagetest.Entry) string {
	var archives [][]byte
	for _, entries := range layers {
		archive, err := imagetest.Archive(entries...)
		require.NoError(w.t, err)
		archives = append(archives, archive)
	}
	name, err := w.registry.Push("image", v1.Config{Env: []string{"A=1"}, ExposedPorts: map[string]struct{}{"80/tcp": {}, "53/udp": {}}}, archives...)
	require.NoError(w.t, err)
	return name
}

func (w *world) pull(layers ...[]imagetest.Entry) (*sandbox.Image, error) {
	return w.allowing(w.registry.Host).Pull(w.t.Context(), w.push(layers...))
}

func file(name, content string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Name: name, Mode: 0o644}, Content: content}
}

func link(kind byte, name, target string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o777}}
}

func TestLayersAreAppliedInOrderAndOnlyOnce(t *testing.T) {
	w := newWorld(t)
	owned := file("owned", "")
	owned.Uid, owned.Mode = 999, 0o4755
	layers := [][]imagetest.Entry{{file("etc/old", "1"), file("etc/kept", "1"), owned}, {file("etc/.wh.old", ""), file("etc/kept", "2")}}
	image, err := w.pull(layers...)
	require.NoError(t, err)
	assert.Equal(t, []string{"A=1"}, image.Env)
	assert.Equal(t, []int{80}, image.Ports)
	assert.NoFileExists(t, filepath.Join(image.Dir, "etc/old"))
	content, err := os.ReadFile(filepath.Join(image.Dir, "etc/kept"))
	require.NoError(t, err)
	assert.Equal(t, "2", string(content))

	ids, err := userns.Find()
	require.NoError(t, err)
	for name, uid := range map[string]int{".": 0, "etc": 0, "etc/kept": 0, "owned": 999} {
		info, err := os.Stat(filepath.Join(image.Dir, name))
		require.NoError(t, err)
		assert.EqualValues(t, ids.UID+uid, info.Sys().(*syscall.Stat_t).Uid, name)
	}

	again, err := w.pull(layers...)
	require.NoError(t, err)
	assert.Equal(t, image.Dir, again.Dir)
	assert.Equal(t, 1, w.pulls)
}

func TestAnArchiveCannotReachOutsideItsFolder(t *testing.T) {
	w, outside := newWorld(t), t.TempDir()
	victim := filepath.Join(outside, "victim")
	require.NoError(t, os.WriteFile(victim, []byte("untouched"), 0o600))
	upwards := strings.Repeat("../", 20) + outside
	for name, entries := range map[string][]imagetest.Entry{
		"dots":          {file(upwards+"/victim", "changed")},
		"absolute name": {file(victim, "changed")},
		"absolute link": {link(tar.TypeSymlink, "out", outside), file("out/victim", "changed"), file("out/new", "")},
		"relative link": {link(tar.TypeSymlink, "out", upwards), file("out/victim", "changed"), file("out/new", "")},
		"hard link":     {link(tar.TypeLink, "same", upwards+"/victim")},
		"deletion":      {link(tar.TypeSymlink, "out", outside), file("out/.wh.victim", "")},
		"own folder":    {file(".wh...", ""), file("../image.json", "{}")},
	} {
		if _, err := w.pull(entries); err != nil {
			assert.ErrorIs(t, err, sandbox.ErrUnsupported, name)
		}
		left, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.Len(t, left, 1, name)
		var stat unix.Stat_t
		require.NoError(t, unix.Stat(victim, &stat))
		assert.EqualValues(t, []int64{9, 1, int64(os.Geteuid())}, []int64{stat.Size, int64(stat.Nlink), int64(stat.Uid)}, name)
	}
}

func TestDevicesAndAttributesAreLeftOut(t *testing.T) {
	marked := file("marked", "")
	marked.PAXRecords = map[string]string{"SCHILY.xattr.user.overlay.redirect": "/elsewhere"}
	image, err := newWorld(t).pull([]imagetest.Entry{marked, link(tar.TypeChar, "device", ""), link(tar.TypeFifo, "pipe", "")})
	require.NoError(t, err)
	left, err := os.ReadDir(image.Dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
	_, err = unix.Getxattr(filepath.Join(image.Dir, "marked"), "user.overlay.redirect", nil)
	assert.ErrorIs(t, err, unix.ENODATA)
}

func TestAnImageMustFitTheDiskCap(t *testing.T) {
	half := []imagetest.Entry{file("half", strings.Repeat("0", 600<<10))}
	_, err := newWorld(t).pull(half, append(half, file("more", "")))
	assert.ErrorContains(t, err, "larger than the disk cap of 1 MiB")
}

func TestAnImagesConfigurationMustBeSmall(t *testing.T) {
	image, err := mutate.Config(empty.Image, v1.Config{Env: []string{"A=" + strings.Repeat("a", 5<<20)}})
	require.NoError(t, err)
	w := newWorld(t)
	reference, err := name.ParseReference(w.registry.Host + "/large")
	require.NoError(t, err)
	require.NoError(t, remote.Write(reference, image))
	_, err = w.allowing(w.registry.Host).Pull(t.Context(), reference.String())
	assert.ErrorContains(t, err, "limit of 4 MiB")
}

func TestAJobsImageObeysTheAllowlist(t *testing.T) {
	w := newWorld(t)
	name := w.push([]imagetest.Entry{file("file", "")})
	allowed := w.allowing(w.registry.Host)
	_, err := allowed.Pull(t.Context(), name)
	require.NoError(t, err)
	require.NoError(t, allowed.CheckAllowed(t.Context(), name))

	other := w.allowing("example.test")
	_, err = other.Pull(t.Context(), name)
	require.ErrorContains(t, err, string(egress.NotAllowed), "although the image is stored")
	require.ErrorContains(t, other.CheckAllowed(t.Context(), name), string(egress.NotAllowed))
}

func TestARegistryCannotSendThePullElsewhere(t *testing.T) {
	var visits atomic.Int32
	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer private.Close()
	redirecting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v2/" {
			http.Redirect(w, r, private.URL, http.StatusTemporaryRedirect)
		}
	}))
	defer redirecting.Close()
	host := redirecting.Listener.Addr().String()
	_, err := newWorld(t).allowing(host).Pull(t.Context(), host+"/image")
	require.ErrorContains(t, err, string(egress.NotAllowed))
	assert.Zero(t, visits.Load())
}

func TestALayerMustMatchItsDigest(t *testing.T) {
	w := newWorld(t)
	name := w.push([]imagetest.Entry{file("file", "honest")})
	honest := w.registry.Config.Handler
	tampering := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		honest.ServeHTTP(answer, r)
		to.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		_, _ = to.Write(bytes.ReplaceAll(answer.Body.Bytes(), []byte("honest"), []byte("forged")))
	}))
	defer tampering.Close()
	host := tampering.Listener.Addr().String()
	_, err := w.allowing(host).Pull(t.Context(), host+"/image")
	require.ErrorContains(t, err, "checksum")

	image, err := w.allowing(w.registry.Host).Pull(t.Context(), name)
	require.NoError(t, err)
	content, err := os.ReadFile(filepath.Join(image.Dir, "file"))
	require.NoError(t, err)
	assert.Equal(t, "honest", string(content))
}

func TestDockerHubIsAskedAtItsPullHost(t *testing.T) {
	for image, want := range map[string]string{
		"postgres:16": "registry-1.docker.io/library/postgres:16", "docker.io/acme/db": "registry-1.docker.io/acme/db:latest",
		"images.test/db:1": "images.test/db:1",
	} {
		assert.Equal(t, want, atPullHost(image))
	}
}

const aptTargets = `http://user:secret@mirror.test/debian/ stable main
http://mirror.test/debian/ stable-updates main
http://mirror.test/debian/ stable-backports main
https://mirror.test/security/ stable-security main
https://vendor.test/debian/ stable tools
mirror+file:/etc/apt/mirrors/ stable main
`

func TestOnlyTheDistributionsOwnSourcesAreUsed(t *testing.T) {
	assert.Equal(t, []string{
		"deb http://mirror.test/debian/ stable main", "deb http://mirror.test/debian/ stable-updates main",
		"deb https://mirror.test/security/ stable-security main",
	}, distributionSources(aptTargets, "stable"))
	assert.Empty(t, distributionSources("https://mirror.test/security/ stable-security main\n", "stable"))
}

func FuzzDistributionSources(f *testing.F) {
	f.Add(aptTargets)
	f.Fuzz(func(t *testing.T, targets string) {
		for _, source := range distributionSources(targets, "stable") {
			assert.True(t, strings.HasPrefix(source, "deb http"), source)
		}
	})
}

func FuzzCopyHarmless(f *testing.F) {
	seed, err := imagetest.Archive(file("a/b", "content"), link(tar.TypeChar, "device", ""), link(tar.TypeLink, "c", "a/b"))
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, layer []byte) {
		const limit = 1 << 16
		var kept bytes.Buffer
		if (&unpacker{limit: limit}).copyHarmless(tar.NewWriter(&kept), tar.NewReader(bytes.NewReader(layer))) != nil {
			return
		}
		var size int64
		for entries := tar.NewReader(&kept); ; {
			header, err := entries.Next()
			if err == io.EOF {
				break
			}
			require.NoError(t, err)
			assert.Contains(t, []byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink}, header.Typeflag)
			size += header.Size
		}
		assert.LessOrEqual(t, size, int64(limit))
	})
}
