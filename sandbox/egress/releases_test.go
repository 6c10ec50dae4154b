package egress

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestARegistrysHiccupShowsNoLaterRelease(t *testing.T) {
	var asked atomic.Int32
	w := newWorld(t, allow("python.example.com"), func(res http.ResponseWriter, _ *http.Request) {
		if asked.Add(1) == 1 {
			res.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(res, `{"files": [{"filename": "sly-1.tar.gz", "upload-time": "2020-01-01T00:00:00Z"},
			{"filename": "sly-2.tar.gz", "upload-time": "2024-01-01T00:00:00Z"}]}`)
	})
	w.configure(map[string]string{"PIP_INDEX_URL": "https://python.example.com/simple"})
	v := w.visit(w.recording(), Record)
	v.ShowReleases(Releases{AsOf: time.Date(2022, 1, 1, 0, 0, 0, 0, time.UTC)})

	const list = "https://python.example.com/simple/sly/"
	status, _ := v.get(list)
	assert.Equal(t, http.StatusBadGateway, status)
	again := v.body(list)
	assert.Contains(t, again, "sly-1")
	assert.NotContains(t, again, "sly-2")
}
