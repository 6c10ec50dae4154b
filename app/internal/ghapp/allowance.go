package ghapp

import (
	"net/http"
	"strconv"
	"time"
)

// Allowance is what is left of an installation's requests for the hour.
type Allowance struct {
	Limit, Remaining int
	Reset            time.Time
}

// IsLow reports whether what is left should be kept for work that people wait for.
func (a Allowance) IsLow() bool { return 3*a.Remaining < a.Limit && time.Now().Before(a.Reset) }

// Allowance returns what GitHub last told this process. It is zero until then, and where there is no limit.
func (a *App) Allowance(installationID int64) Allowance {
	known, _ := a.allowances.Load(installationID)
	allowance, _ := known.(Allowance)
	return allowance
}

func (a *App) noteAllowance(installationID int64, header http.Header) {
	limit, _ := strconv.Atoi(header.Get("X-RateLimit-Limit")) // a missing header counts as 0
	remaining, _ := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	reset, _ := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64)
	// Some routes, such as that of SARIF, have an allowance of their own.
	if resource := header.Get("X-RateLimit-Resource"); limit > 0 && (resource == "" || resource == "core") {
		a.allowances.Store(installationID, Allowance{limit, remaining, time.Unix(reset, 0)})
	}
}
