package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/app/store"
	"github.com/pipeproof/pipeproof/config"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	fullFleet     = 1000
	runsPerRepo   = 100
	pageRounds    = 41
	growthTarget  = 3
	pageTarget    = 200 * time.Millisecond
	teamMember    = "member"
	teamRepoCount = 10
)

// A site is a server with its own database and GitHub, and the people who are signed in to it.
type site struct {
	url     string
	people  map[string]*http.Client
	taskKey string
}

// benchDashboard asks two servers for each page in turn, so that both see the same load on the machine.
func benchDashboard(ctx context.Context) (err error) {
	var closers []func() error
	defer func() {
		for _, closer := range slices.Backward(closers) {
			err = errors.Join(err, closer())
		}
	}()
	var sites [2]site
	for i, repos := range []int{fullFleet / 10, fullFleet} {
		if sites[i], err = startSite(ctx, repos, func(closer func() error) { closers = append(closers, closer) }); err != nil {
			return err
		}
	}
	fmt.Printf("Milliseconds over %d requests, with a tenth and with all of %d repositories and %d runs.\n", pageRounds, fullFleet, fullFleet*runsPerRepo)
	fmt.Printf("%-11s %-32s %8s %8s %6s %8s %8s %6s\n", "signed in", "page", "median", "all", "ratio", "fastest", "all", "ratio")
	var missed []string
	for _, page := range [][2]string{
		{fakehub.Maintainer, "/"},
		{fakehub.Maintainer, "/?page=4"},
		{fakehub.Maintainer, "/?q=repo-1"},
		{fakehub.Maintainer, "/?rule=rule-1"},
		{fakehub.Maintainer, "/repos/acme/repo-1"},
		{fakehub.Maintainer, "/runs"},
		{fakehub.Maintainer, "/runs?before=run-5000"},
		{fakehub.Maintainer, "/runs?kind=repair&status=failed"},
		{fakehub.Maintainer, "/runs?repo=acme/repo-1"},
		{fakehub.Maintainer, "/runs?source=cli"},
		{fakehub.Maintainer, "/runs/run-1"},
		{fakehub.Maintainer, "/tasks/KEY"},
		{fakehub.Maintainer, "/approvals"},
		{fakehub.Maintainer, "/approvals?show=past"},
		{fakehub.Maintainer, "/approvals/KEY"},
		{fakehub.Maintainer, "/siege"},
		{fakehub.Maintainer, "/settings"},
		{teamMember, "/"},
		{teamMember, "/runs"},
		{teamMember, "/approvals"},
		{teamMember, "/siege"},
	} {
		var times [2][]time.Duration
		for range pageRounds {
			for i, s := range sites {
				took, err := s.fetch(ctx, page[0], page[1])
				if err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
		}
		slices.Sort(times[0])
		slices.Sort(times[1])
		fmt.Printf("%-11s %-32s", page[0], page[1])
		// Other work on the machine adds to both medians, which flatters their ratio. The fastest requests escape it.
		for _, rank := range []int{pageRounds / 2, 0} {
			small, large := times[0][rank], times[1][rank]
			fmt.Printf(" %8.1f %8.1f %6.1f", 1000*small.Seconds(), 1000*large.Seconds(), float64(large)/float64(small))
			if large > growthTarget*small || large >= pageTarget {
				missed = append(missed, page[1])
			}
		}
		fmt.Println()
	}
	if missed != nil {
		return fmt.Errorf("more than %d times slower, or over %v: %s", growthTarget, pageTarget, strings.Join(slices.Compact(missed), " "))
	}
	return nil
}

func (s site) fetch(ctx context.Context, person, path string) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+strings.Replace(path, "KEY", s.taskKey, 1), nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Accept", "text/html")
	began := time.Now()
	response, err := s.people[person].Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK || response.Request != request {
		err = fmt.Errorf("%s answered %s at %s", path, response.Status, response.Request.URL)
	}
	return time.Since(began), err
}

func startSite(ctx context.Context, repos int, onClose func(func() error)) (s site, err error) {
	dir, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return s, err
	}
	onClose(func() error { return os.RemoveAll(dir) })
	postgres, err := localpg.OpenTemporary(ctx)
	if err != nil {
		return s, err
	}
	onClose(postgres.Close)
	if s.taskKey, err = fillDatabase(ctx, postgres.URL("postgres"), repos); err != nil {
		return s, err
	}
	hub, err := fakehub.Start(fakehub.Options{Dir: dir, Permissions: app.Permissions()})
	if err != nil {
		return s, err
	}
	onClose(hub.Close)
	for id := 1; id <= repos; id++ {
		repo, err := hub.CreateRepo(ctx, fakehub.RepoOptions{ID: int64(id), Owner: "acme", Name: fmt.Sprint("repo-", id), Private: true})
		if err != nil {
			return s, err
		}
		if id <= teamRepoCount {
			repo.SetRole(teamMember, "write")
		}
	}
	server, err := app.Start(ctx, app.Options{Addr: "127.0.0.1:0", Log: os.Stderr, Settings: config.Server{
		Host: config.Host{DataDir: dir, CacheDir: dir}, DatabaseURL: postgres.URL("postgres"), LogLevel: "error", Operators: []string{fakehub.Maintainer},
		GitHub: config.GitHub{
			WebURL: hub.URL, APIURL: hub.URL, AppID: fakehub.AppID, PrivateKey: hub.PrivateKey(), ClientID: fakehub.ClientID, ClientSecret: hub.ClientSecret,
		},
	}})
	if err != nil {
		return s, err
	}
	onClose(server.Close)
	hub.SetCallbackURL(server.URL + app.SignInRoute)
	s.url, s.people = server.URL, map[string]*http.Client{}
	for _, login := range []string{fakehub.Maintainer, teamMember} {
		if s.people[login], err = signIn(server.URL, login); err != nil {
			return s, err
		}
	}
	return s, nil
}

func signIn(url, login string) (*http.Client, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Jar: jar}
	asked, err := client.Get(url + "/auth/start")
	if err != nil {
		return nil, err
	}
	defer asked.Body.Close()
	agreed, err := client.PostForm(asked.Request.URL.String(), map[string][]string{"choice": {login}})
	if err != nil {
		return nil, err
	}
	return client, agreed.Body.Close()
}

// fillDatabase returns the key of a task that has a fix.
func fillDatabase(ctx context.Context, url string, repos int) (key string, err error) {
	db, err := store.Open(ctx, url)
	if err != nil {
		return "", err
	}
	defer db.Close()
	args := fleetRecords()
	args["repos"], args["runs"] = repos, repos*runsPerRepo
	for statement := range strings.SplitSeq(strings.TrimSuffix(fleetSQL, ";\n"), ";\n") {
		if _, err := db.Pool().Exec(ctx, statement, pgx.NamedArgs(args)); err != nil {
			return "", fmt.Errorf("%w, in %.80s", err, statement)
		}
	}
	if err := db.ForgetExpired(ctx); err != nil {
		return "", err
	}
	if _, err := db.Pool().Exec(ctx, `VACUUM ANALYZE`); err != nil {
		return "", err
	}
	err = db.Pool().QueryRow(ctx, `SELECT key::text FROM tasks JOIN fixes ON task_id = id ORDER BY id LIMIT 1`).Scan(&key)
	return key, err
}
