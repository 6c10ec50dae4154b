package egress

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFaultHitsTheChosenRequests(t *testing.T) {
	const chosen, other = "https://example.com/chosen", "https://example.com/other"
	w := newWorld(t, allow("example.com"), echoURL)
	recording := w.recording()
	for name, c := range map[string]struct {
		fault Fault
		want  []int
	}{
		"once":        {Fault{URL: chosen}, []int{200, 503, 200, 200}},
		"skip":        {Fault{URL: chosen, Skip: 1, Status: 429}, []int{200, 200, 429, 200}},
		"host, twice": {Fault{Host: "example.com", Times: 2}, []int{503, 503, 200, 200}},
		"always":      {Fault{URL: chosen, Times: -1}, []int{200, 503, 503, 503}},
		"other host":  {Fault{Host: "example.org"}, []int{200, 200, 200, 200}},
	} {
		c.fault.Kind = FaultStatus
		v := w.visit(recording, Record, c.fault)
		var got []int
		var fired []Firing
		for _, address := range []string{other, chosen, chosen, chosen} {
			status, _ := v.get(address)
			if got = append(got, status); status != http.StatusOK {
				fired = append(fired, Firing{Fault: c.fault, URL: address})
			}
		}
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, fired, v.FaultsFired(), name)
		assert.Empty(t, v.Refused(), name)
	}
}

func TestACutLeavesTheRecordingWhole(t *testing.T) {
	w := newWorld(t, allow("example.com"), echoURL)
	v := w.visit(w.recording(), Record, Fault{Kind: FaultCut})
	_, body, err := v.try(http.MethodGet, "https://example.com/1234", "")
	require.Error(t, err)
	assert.Equal(t, "example.", body)
	assert.Equal(t, "example.com/1234", v.body("https://example.com/1234"))
}

func TestBadFaults(t *testing.T) {
	recording := newWorld(t, allow("example.com"), echoURL).recording()
	for want, fault := range map[string]Fault{
		"unknown kind":     {},
		"from 400 to 599":  {Kind: FaultStatus, Status: 200},
		"needs a delay":    {Kind: FaultDelay},
		"must be absolute": {Kind: FaultReset, URL: "/path"},
	} {
		_, err := recording.Open(Record, fault)
		assert.ErrorContains(t, err, want)
	}
}
