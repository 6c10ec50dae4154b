package apptest

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

// terminate is the message with which a client ends its session.
var terminate = []byte{'X', 0, 0, 0, 4}

// Pooler stands between clients and a database. Like PgBouncer, it keeps a session open after its client has gone.
type Pooler struct {
	// URL reaches the database through it.
	URL string

	roundTrips atomic.Int64
}

// StartPooler runs a pooler until the test ends.
func StartPooler(t *testing.T, databaseURL string) *Pooler {
	t.Helper()
	database, err := pgconn.ParseConfig(databaseURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := url.URL{Scheme: "postgres", User: url.User(database.User), Host: listener.Addr().String(), Path: database.Database, RawQuery: "sslmode=disable"}
	pooler := &Pooler{URL: address.String()}

	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { pooler.serve(ctx, client, database) })
		}
	})
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		stop()
		running.Wait()
	})
	return pooler
}

// RoundTrips counts how often a client has spoken after hearing from the database.
func (p *Pooler) RoundTrips() int { return int(p.roundTrips.Load()) }

func (p *Pooler) serve(ctx context.Context, client net.Conn, database *pgconn.Config) {
	defer client.Close()
	server, err := net.Dial(pgconn.NetworkAddress(database.Host, database.Port))
	if err != nil {
		return // the client sees its connection end
	}
	context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })
	var answered atomic.Bool
	go relay(client, server, func([]byte) bool {
		answered.Store(true)
		return true
	})
	relay(server, client, func(sent []byte) bool {
		if answered.Swap(false) {
			p.roundTrips.Add(1)
		}
		return !bytes.Equal(sent, terminate)
	})
}

// relay copies until either side fails, or mayPass refuses what was read.
func relay(to io.Writer, from io.Reader, mayPass func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !mayPass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
