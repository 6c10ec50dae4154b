package services

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/engine/internal/toolchain"
	"github.com/pipeproof/pipeproof/sandbox"
)

func TestOnlyOfficialImagesHaveStandIns(t *testing.T) {
	for image, want := range map[string]bool{
		"postgres": true, "postgres:16-alpine": true, "docker.io/redis:7@sha256:00": true, "mirror.test:5000/docker/library/mongo:7": true,
		"postgis/postgis:16-3.4": false, "bitnami/redis": false, "nginx": false,
	} {
		_, known := official(image)
		assert.Equal(t, want, known, image)
	}
}

func TestAServiceIsDurableOnlyIfARestartLosesNothing(t *testing.T) {
	assert.True(t, IsDurable("postgis/postgis:16", "psql -c 'set role app'"))
	assert.False(t, IsDurable("memcached", ""))
	assert.False(t, IsDurable("mysql:8", `mysql -e "SET GLOBAL sql_mode=''"`))
	assert.False(t, IsDurable("redis", "redis-cli config set maxmemory 1mb"))
}

func TestWithoutCondaForgeTheDistributionStandsIn(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	tools, err := toolchain.NewStore(t.TempDir(), "")
	require.NoError(t, err)
	standIn, ok := Replace(t.Context(), tools, sandbox.Service{Name: "db", Image: "postgres:16"})
	require.True(t, ok)
	assert.Equal(t, []string{"postgresql", "locales"}, standIn.Service.Packages)
	assert.False(t, standIn.SameVersion)
	assert.Equal(t, "the service db was the distribution's postgresql package, as the image postgres:16 could not be had", standIn.Note)

	_, ok = Replace(t.Context(), tools, sandbox.Service{Name: "db", Image: "mongo"})
	assert.False(t, ok, "Debian has no MongoDB")
}

func FuzzSplit(f *testing.F) {
	f.Add("mirror.test:5000/library/postgres:16.3-alpine@sha256:00")
	f.Fuzz(func(t *testing.T, image string) {
		name, version := split(image)
		assert.Contains(t, image, name)
		assert.Contains(t, image, version)
	})
}
