package egress

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// FaultKind is a way for a request to go wrong.
type FaultKind string

// The kinds of fault.
const (
	// FaultStatus answers with an error status.
	FaultStatus FaultKind = "status"
	// FaultReset drops the connection before any answer.
	FaultReset FaultKind = "reset"
	// FaultDNS fails as a proxy does when a name does not resolve. Names are looked
	// up once for each connection, so it counts connections and heeds only the host.
	FaultDNS FaultKind = "dns"
	// FaultDelay answers late.
	FaultDelay FaultKind = "delay"
	// FaultCut promises a whole successful body, sends half and hangs up.
	FaultCut FaultKind = "cut"
)

// Fault makes chosen requests of a session go wrong.
type Fault struct {
	Kind FaultKind
	// Host and URL choose the requests, spelled as in [Request]. Empty matches all.
	Host, URL string
	// Skip is how many chosen requests pass first.
	Skip int
	// Times is how many then fail. Zero means one, and a negative number all.
	Times int
	// Status is the answer of a [FaultStatus]. Zero means 503.
	Status int
	// Delay is the wait of a [FaultDelay].
	Delay time.Duration
}

// Firing is proof that a fault hit a request.
type Firing struct {
	Fault Fault
	URL   string
}

type armedFault struct {
	Fault
	host, url string
	seen      int
}

type faultSet struct {
	mu     sync.Mutex
	faults []*armedFault
	fired  []Firing
}

func newFaultSet(faults []Fault) (*faultSet, error) {
	set := &faultSet{}
	for _, f := range faults {
		armed := &armedFault{Fault: f, host: strings.ToLower(f.Host)}
		isErrorStatus := f.Status >= 400 && f.Status <= 599
		switch {
		case !slices.Contains([]FaultKind{FaultStatus, FaultReset, FaultDNS, FaultDelay, FaultCut}, f.Kind):
			return nil, fmt.Errorf("unknown kind of fault %q", f.Kind)
		case f.Status != 0 && !isErrorStatus:
			return nil, fmt.Errorf("a fault's status must be from 400 to 599, not %d", f.Status)
		case f.Kind == FaultDelay && f.Delay <= 0:
			return nil, fmt.Errorf("a %s fault needs a delay", f.Kind)
		}
		if f.URL != "" {
			u, err := url.Parse(f.URL)
			if err != nil || u.Host == "" {
				return nil, fmt.Errorf("a fault's URL must be absolute, not %q", f.URL)
			}
			armed.host, armed.url = canonical(u).Host, canonical(u).String()
		}
		set.faults = append(set.faults, armed)
	}
	return set, nil
}

func (f *armedFault) chooses(u *url.URL) bool {
	onHost := f.host == "" || f.host == u.Host || f.host == u.Hostname()
	hitsWholeHost := f.url == "" || f.Kind == FaultDNS
	onURL := hitsWholeHost || f.url == u.String()
	return onHost && onURL
}

// fire counts u against the faults of the given kinds, and returns the one that is due.
func (s *faultSet) fire(u *url.URL, kinds ...FaultKind) (Fault, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.faults {
		if !slices.Contains(kinds, f.Kind) || !f.chooses(u) {
			continue
		}
		f.seen++
		hit := f.seen - f.Skip
		usedUp := f.Times >= 0 && hit > max(f.Times, 1)
		if hit > 0 && !usedUp {
			if len(s.fired) < maxRequests {
				s.fired = append(s.fired, Firing{Fault: f.Fault, URL: clip(u.String(), maxURL)})
			}
			return f.Fault, true
		}
	}
	return Fault{}, false
}

// mayCut reports whether a cut could be due for u, without counting it.
func (s *faultSet) mayCut(u *url.URL) bool {
	return slices.ContainsFunc(s.faults, func(f *armedFault) bool { return f.Kind == FaultCut && f.chooses(u) })
}

func (f Fault) status() int { return cmp.Or(f.Status, http.StatusServiceUnavailable) }

// FaultsFired returns each request that a fault has hit.
func (s *Session) FaultsFired() []Firing {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return slices.Clone(s.faults.fired)
}
