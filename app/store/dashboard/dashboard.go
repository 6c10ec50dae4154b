// Package dashboard holds the queries behind the dashboard, the JSON API and `pipeproof status`.
// Those that list rows take the viewer's [store.Scope].
//
// It is the binary's own and promises no stable API.
package dashboard

import (
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/app/store/internal/query"
)

// Store reads the database for people.
type Store struct {
	db    query.DB
	tasks *store.Store
}

// New shares the connections of the App's store.
func New(tasks *store.Store) *Store { return &Store{db: tasks.Pool(), tasks: tasks} }
