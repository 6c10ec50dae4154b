package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/dashboard"
	"github.com/pipeproof/pipeproof/app/task"
)

// A long list of repositories takes another form in SQL than a short one.
func TestScopeOfAnySizeShowsOnlyItsRepositories(t *testing.T) {
	t.Parallel()
	db, err := store.Open(t.Context(), apptest.Database(t))
	require.NoError(t, err)
	defer db.Close()
	for id := range int64(3) {
		require.NoError(t, db.SaveRepo(t.Context(), task.Repo{ID: id + 1, InstallationID: 1, Owner: "acme", Name: fmt.Sprint(id + 1)}))
	}
	long := []int64{2}
	for id := range int64(1000) {
		long = append(long, 100+id)
	}
	for want, scopes := range [][]store.Scope{{{}, {Repos: long[1:]}}, {store.Only(2), {Repos: long}}} {
		for _, scope := range scopes {
			fleet, err := dashboard.New(db).Fleet(t.Context(), scope)
			require.NoError(t, err)
			assert.Equal(t, want, fleet.Repositories)
		}
	}
}
