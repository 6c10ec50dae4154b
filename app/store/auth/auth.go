// Package auth stores who may use the dashboard and the API: set-up links, sessions, operators
// and API tokens. It also stores the vault's encrypted secrets.
//
// It is the binary's own and promises no stable API.
package auth

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pipeproof/pipeproof/app/store"
)

// Store keeps links, cookies and tokens only as their hashes.
type Store struct{ db *pgxpool.Pool }

// New shares the connections of the App's store.
func New(tasks *store.Store) *Store { return &Store{db: tasks.Pool()} }
