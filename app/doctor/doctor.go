// Package doctor tries each thing that Pipeproof needs of a machine, and says how
// to mend what fails. It is the binary's own and promises no stable API.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/hostgit"
)

const tryTimeout = 15 * time.Second

// Status is how a check ended.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warn means that Pipeproof works, with less than it could have.
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Mend says what to do, unless the check passed.
	Mend string `json:"mend,omitempty"`
}

// Report is the state of a machine.
type Report struct {
	// OK says that no check failed.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

// Examine runs every check of the machine, and any more that it is given. With no databaseURL, it tries a private Postgres.
func Examine(ctx context.Context, host config.Host, databaseURL string, more ...func() []Check) Report {
	groups := []func() []Check{
		func() []Check { return []Check{git(ctx)} },
		func() []Check {
			return []Check{folder("data-folder", host.DataDir, "PIPEPROOF_DATA_DIR"), folder("cache-folder", host.CacheDir, "PIPEPROOF_CACHE_DIR")}
		},
		func() []Check { return sandboxes(ctx, host) },
		func() []Check { return []Check{postgres(ctx, databaseURL)} },
		func() []Check { return registries(ctx, host) },
		func() []Check { return []Check{micromamba(ctx)} },
	}
	groups = append(groups, more...)
	results := make([][]Check, len(groups))
	var running sync.WaitGroup
	for i, group := range groups {
		running.Go(func() { results[i] = group() })
	}
	running.Wait()
	checks := slices.Concat(results...)
	return Report{Checks: checks, OK: !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Fail })}
}

func passed(name, detail string) Check { return Check{Name: name, Status: OK, Detail: detail} }

func git(ctx context.Context) Check {
	version, err := hostgit.Repo{}.Command(ctx, "version").Output()
	if err != nil {
		return Check{Name: "git", Status: Fail, Detail: err.Error(), Mend: "Run `sudo apt-get install git`"}
	}
	return passed("git", strings.TrimSpace(string(version)))
}

func folder(name, dir, variable string) Check {
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var file *os.File
		file, err = os.CreateTemp(dir, "doctor-")
		if err == nil {
			_, err = file.WriteString("writable")
			err = errors.Join(err, file.Close(), os.Remove(file.Name()))
		}
	}
	if err != nil {
		return Check{Name: name, Status: Fail, Detail: err.Error(), Mend: "Set " + variable + " to a folder that this user can write"}
	}
	return passed(name, dir)
}

func postgres(ctx context.Context, url string) Check {
	failed := Check{Name: "postgres", Status: Fail, Mend: "Correct DATABASE_URL, or unset it to use a private server"}
	where := "at DATABASE_URL"
	if url == "" {
		failed.Mend, where = "Run `sudo apt-get install postgresql`, or set DATABASE_URL", "as a private server"
		server, err := localpg.OpenTemporary(ctx)
		if err != nil {
			failed.Detail = err.Error()
			return failed
		}
		defer server.Close()
		url = server.URL("postgres")
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		failed.Detail = strings.Join(strings.Fields(err.Error()), " ")
		if _, malformed := errors.AsType[*pgconn.ParseConfigError](err); malformed {
			failed.Detail = "DATABASE_URL is not a Postgres connection string" // the error would quote its password
		}
		return failed
	}
	defer conn.Close(ctx)
	return passed(failed.Name, fmt.Sprintf("version %s, %s", conn.ParameterStatus("server_version"), where))
}

func micromamba(ctx context.Context) Check {
	version, err := versionOf(ctx, "micromamba")
	if err != nil {
		return Check{
			Name: "micromamba", Status: Warn, Detail: "it does not run, so jobs get the host's toolchains where the tool cache lacks their versions",
			Mend: "Put micromamba on PATH, or set PIPEPROOF_TOOL_CACHE",
		}
	}
	return passed("micromamba", "version "+version)
}

func versionOf(ctx context.Context, program string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, program, "--version").Output()
	return cmp.Or(strings.TrimSpace(string(output)), program), err
}
