// Package localpg runs a private Postgres from the installed binaries, for when
// no database URL is set. It listens only on a socket in a private folder.
//
// It is the binary's own and promises no stable API.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	superuser    = "pipeproof"
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 20 * time.Millisecond
)

// Server is one command's use of the private Postgres in a folder. Commands that
// open the same folder share one server, and the last to close it stops it.
//
// Three locks, which the kernel frees when a process dies, say what is going on:
// one is held while starting or stopping, one is shared by the users, and one
// on the cluster's folder is held by Postgres itself. A pid file cannot say
// that, since after a crash its pid may belong to another process.
type Server struct {
	dir string
	// temporary is nil for a server whose data is kept.
	temporary *sandbox.Scratch
	cluster   *cluster
	use       *os.File
	close     func() error
}

// Open starts the server that lives in dir, or joins it if it is running.
func Open(ctx context.Context, dir string) (*Server, error) {
	return open(ctx, &Server{dir: dir})
}

// OpenTemporary starts a server that trades durability for speed and does not
// outlive this process. Close removes its data.
func OpenTemporary(ctx context.Context) (*Server, error) {
	folder, err := sandbox.NewTemporary("pipeproof-postgres-")
	if err != nil {
		return nil, err
	}
	server, err := open(ctx, &Server{dir: folder.Dir, temporary: folder})
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return server, nil
}

func open(ctx context.Context, s *Server) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.join(ctx); err != nil {
		return nil, fmt.Errorf("start the private Postgres in %s: %w", s.dir, err)
	}
	s.close = sync.OnceValue(s.leave)
	return s, nil
}

func (s *Server) join(ctx context.Context) error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	turn, err := s.lock(ctx, "start.lock", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer turn.Close()
	if s.cluster, err = openCluster(s.dir, s.temporary != nil); err != nil {
		return err
	}
	if s.use, err = s.lock(ctx, "use.lock", syscall.LOCK_SH); err != nil {
		return errors.Join(err, s.cluster.folder.Close())
	}
	if err := s.ensureRunning(ctx); err != nil {
		return errors.Join(err, s.release(context.WithoutCancel(ctx)))
	}
	return nil
}

// URL names a database on the server. It is valid in this process, until Close.
func (s *Server) URL(database string) string {
	// Every part is given, so that the PG* variables of the shell change nothing.
	query := url.Values{"host": {s.cluster.shortPath()}, "port": {port}, "user": {superuser}, "sslmode": {"disable"}}
	return "postgres:///" + url.PathEscape(database) + "?" + query.Encode()
}

// Revive starts the server again if it has crashed.
func (s *Server) Revive(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	turn, err := s.lock(ctx, "start.lock", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer turn.Close()
	if alive, err := s.cluster.alive(); alive || err != nil {
		return err
	}
	return s.ensureRunning(ctx)
}

// Close ends this use of the server, and stops it if there is no other.
func (s *Server) Close() error { return s.close() }

func (s *Server) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	turn, err := s.lock(ctx, "start.lock", syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err = s.release(ctx); s.temporary != nil {
		err = errors.Join(err, s.temporary.Close())
	}
	return err
}

func (s *Server) release(ctx context.Context) error {
	defer s.cluster.folder.Close()
	defer s.use.Close()
	if last, err := tryLock(s.use, syscall.LOCK_EX); !last {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return s.cluster.stop(ctx)
}

// ensureRunning also waits out a server that is still recovering or dying.
func (s *Server) ensureRunning(ctx context.Context) error {
	started := false
	return poll(ctx, func() (bool, error) {
		alive, err := s.cluster.alive()
		switch {
		case err != nil:
			return false, err
		case alive:
			return s.accepts(ctx), nil
		case started:
			return false, fmt.Errorf("it stopped at once: %s", s.cluster.lastLogLines())
		}
		started = true
		return false, s.cluster.start(ctx)
	})
}

func (s *Server) accepts(ctx context.Context) bool {
	conn, err := pgconn.Connect(ctx, s.URL("postgres"))
	return err == nil && conn.Close(ctx) == nil
}

func (s *Server) lock(ctx context.Context, name string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := poll(ctx, func() (bool, error) { return tryLock(file, how) }); err != nil {
		return nil, errors.Join(fmt.Errorf("wait for %s: %w", name, err), file.Close())
	}
	return file, nil
}

func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
