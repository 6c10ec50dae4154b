package doctor

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/pipeproof/pipeproof/app/internal/ghapp"
	"github.com/pipeproof/pipeproof/app/task"
)

const (
	// GitHub refuses the App's signature from a clock that is further ahead than this, or much further behind.
	maxClockAhead, maxClockBehind = 30 * time.Second, 90 * time.Second
	recentDeliveries              = 100
)

// Installation is a registered App.
type Installation struct {
	App *ghapp.App
	// Wanted are the permissions that the App asks for.
	Wanted ghapp.Permissions
	// ReposOf lists the known repositories of an installation. It is nil with no database.
	ReposOf func(ctx context.Context, installationID int64) ([]task.Repo, error)
}

// WrongKey is the check that fails when the App's key cannot be had, or is refused.
func WrongKey(err error) Check {
	return Check{
		Name: "github/key", Status: Fail, Detail: ghapp.Explain(err),
		Mend: "Check GITHUB_APP_INTEGRATION_ID and GITHUB_APP_PRIVATE_KEY against the App's page on GitHub, and this machine's clock",
	}
}

// Examine asks GitHub what an operator would look up on the first day.
func (i Installation) Examine(ctx context.Context) []Check {
	ctx, cancel := context.WithTimeout(ctx, 4*tryTimeout)
	defer cancel()
	now, err := i.App.Clock(ctx)
	if err != nil {
		return []Check{{Name: "github", Status: Fail, Detail: err.Error(), Mend: "Check GITHUB_V3_API_URL and HTTPS_PROXY"}}
	}
	checks := []Check{clock(time.Since(now).Round(time.Second))}
	profile, err := i.App.Profile(ctx)
	if err != nil {
		return append(checks, WrongKey(err))
	}
	checks = append(checks, passed("github/key", "GitHub knows it as that of "+profile.Name), i.deliveries(ctx))
	installations, err := i.App.Installations(ctx)
	if err != nil {
		return append(checks, Check{Name: "github/permissions", Status: Fail, Detail: ghapp.Explain(err), Mend: "Try again"})
	}
	if len(installations) == 0 {
		return append(checks, Check{Name: "github/permissions", Status: Warn, Detail: "the App is not installed anywhere", Mend: "Open " + profile.Page + "/installations/new"})
	}
	for _, installation := range installations {
		checks = append(checks, i.permissions(installation), i.rateLimit(ctx, installation))
	}
	return checks
}

func clock(ahead time.Duration) Check {
	detail := fmt.Sprintf("this machine's is %s from GitHub's", ahead.Abs())
	if ahead > maxClockAhead || -ahead > maxClockBehind {
		return Check{Name: "github/clock", Status: Fail, Detail: detail + ", so GitHub refuses the App's signature", Mend: "Turn on time synchronisation"}
	}
	return passed("github/clock", detail)
}

func (i Installation) deliveries(ctx context.Context) Check {
	const name = "github/deliveries"
	isKnown := false
	err := i.App.Deliveries(ctx, func(ghapp.Delivery) bool { isKnown = true; return false })
	var failed []ghapp.Delivery
	if err == nil {
		failed, err = i.App.Undelivered(ctx)
	}
	const mend = "Check the webhook's address on the App's page, and that the server runs"
	switch {
	case err != nil:
		return Check{Name: name, Status: Warn, Detail: ghapp.Explain(err), Mend: mend}
	case !isKnown:
		return Check{Name: name, Status: Warn, Detail: "GitHub has sent no webhook lately", Mend: mend}
	case len(failed) == 0:
		return passed(name, "the recent webhooks all arrived")
	}
	check := Check{Name: name, Status: Warn, Mend: mend}
	check.Detail = fmt.Sprintf("%d of the last %d did not arrive, and the newest of them got: %s", len(failed), recentDeliveries, failed[0].Status)
	if failed[0].Code == http.StatusUnauthorized {
		check.Mend = "Give GITHUB_APP_WEBHOOK_SECRET the value that the App's page has"
	}
	return check
}

func (i Installation) permissions(installation ghapp.Installation) Check {
	name := "github/permissions/" + installation.Account.Login
	if installation.Suspended != nil {
		return Check{Name: name, Status: Warn, Detail: "the installation is suspended", Mend: "Have an owner of the account lift that"}
	}
	if missing := i.Wanted.Lacking(installation.Permissions); missing != nil {
		return Check{Name: name, Status: Fail, Detail: missing.Error(), Mend: "Add them on the App's page, and have an owner of the account accept them"}
	}
	return passed(name, "all that the App needs are granted")
}

// rateLimit reads one of the installation's repositories, since no token is ever minted for a whole installation.
func (i Installation) rateLimit(ctx context.Context, installation ghapp.Installation) Check {
	check := Check{
		Name: "github/rate-limit/" + installation.Account.Login, Status: Warn,
		Detail: "the server knows none of its repositories yet", Mend: "Start the server, and run this with its variables",
	}
	var repos []task.Repo
	if i.ReposOf != nil {
		repos, _ = i.ReposOf(ctx, installation.ID) // a database that was never used has no tables
	}
	if len(repos) == 0 {
		return check
	}
	token, err := i.App.Mint(ctx, repos[0], ghapp.Permissions{"metadata": "read"})
	if err == nil {
		defer i.App.Revoke(ctx, token)
		err = i.App.AwaitToken(ctx, token)
	}
	left := i.App.Allowance(installation.ID)
	check.Detail = fmt.Sprintf("%d of %d requests are left until %s", left.Remaining, left.Limit, left.Reset.UTC().Format("15:04 UTC"))
	switch {
	case left.IsLow():
		check.Mend = "Wait. First audits and scheduled attacks pause until then"
		return check
	case err != nil:
		check.Detail, check.Mend = ghapp.Explain(err), "Try again"
		return check
	case left.Limit == 0:
		return passed(check.Name, "this GitHub sets none")
	}
	return passed(check.Name, check.Detail)
}
