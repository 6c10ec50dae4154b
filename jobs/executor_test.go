package jobs_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/pipeproof/pipeproof/app/apptest"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/engine/record"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// withExecutor starts an App whose executor answers as told, and opens a pull request that needs an attack.
func withExecutor(t *testing.T, answer func(w http.ResponseWriter)) (*apptest.World, *atomic.Int64) {
	var orders atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		orders.Add(1)
		answer(w)
	}))
	t.Cleanup(server.Close)
	w := start(t, &scripted{}, ci(healthy), func(s *config.Server) { s.ExecutorURL, s.ExecutorToken = server.URL, "a token" })
	return w, &orders
}

func crash(w http.ResponseWriter) {
	fmt.Fprintln(w, `{"event": {"message": "started"}}`)
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func TestAnAttackThatBreaksItsExecutorIsSentFiveTimes(t *testing.T) {
	w, orders := withExecutor(t, crash)
	w.OpenPull("change", ci(swallowing))
	w.Settle()
	assert.EqualValues(t, 5, orders.Load())
	assert.Equal(t, "The attack could not run", w.Check(record.KindAttack).Title)
	assert.Contains(t, w.Check(record.KindAttack).Summary, "gave no result")
}

func TestARepairThatBreaksItsExecutorIsSentFiveTimes(t *testing.T) {
	w, orders := withExecutor(t, crash)
	fail(t, w, fakehub.WorkflowRun{Branch: "main"})
	w.Settle()
	assert.EqualValues(t, 5, orders.Load())
	assert.Equal(t, "The repair could not run", w.Check(record.KindRepair).Title)
}

func TestWorkWaitsWhileNoExecutorTakesIt(t *testing.T) {
	w, orders := withExecutor(t, func(w http.ResponseWriter) { http.Error(w, "every slot is busy", http.StatusServiceUnavailable) })
	w.OpenPull("change", ci(swallowing))
	w.Await("more orders than a broken one gets", func() bool { return orders.Load() > 8 || w.Check(record.KindAttack).Conclusion != "" })
	assert.Empty(t, w.Check(record.KindAttack).Conclusion)
}
