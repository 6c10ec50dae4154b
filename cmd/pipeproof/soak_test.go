package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/cmd/internal/rig"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

// `make soak` raises these.
var (
	soakEvents       = flag.Int("soak.events", 48, "the webhooks to send")
	soakRepositories = flag.Int("soak.repositories", 4, "the repositories to spread them over")
	soakFaults       = flag.Int("soak.faults", 5, "the times that a process or Postgres is killed")
	soakDump         = flag.String("soak.dump", "", "a file to dump the database into, as a release's fixture")
	soakSeed         = flag.Uint64("soak.seed", 1, "fixes the events and the order of the faults")
)

const soakWorkflow = `on: [push, pull_request]
permissions: {}
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683
      - run: test -z "$(gofmt -l .)"
`

type soak struct {
	*testing.T
	*rig.Rig
	fleet []*rig.Process
	repos []*soakRepo
	// failing is set while a tenth of GitHub's replies fail.
	failing      atomic.Bool
	failed, sent atomic.Int64
}

type soakRepo struct {
	*fakehub.Repo
	pulls []*soakPull
	// pushed is the last commit announced on main.
	pushed string
}

type soakPull struct {
	number       int
	branch, head string
	closed       bool
	// flawed has a finding to comment on, and broken a failed run to repair.
	flawed, broken bool
}

// TestSoak sends events to two servers, two workers and an executor while it kills them,
// crashes Postgres and fails a tenth of GitHub's replies.
func TestSoak(t *testing.T) {
	s := startSoak(t)
	random, began := rand.New(rand.NewPCG(*soakSeed, 0)), time.Now()
	// The first server is never killed, so that its memory can be followed.
	victims, killed, early := append([]*rig.Process{nil}, s.fleet[1:]...), 0, 0.0
	s.failing.Store(true)
	var restarts sync.WaitGroup
	for event := range *soakEvents {
		s.send(random, s.repos[random.IntN(len(s.repos))], event)
		if killed < *soakFaults && event >= (killed+1)**soakEvents/(*soakFaults+1) {
			restarts.Wait()
			if victim := victims[(killed+int(*soakSeed))%len(victims)]; victim == nil {
				require.NoError(t, s.CrashPostgres(t.Context()))
			} else {
				victim.Kill()
				restarts.Go(func() { time.Sleep(time.Second); assert.NoError(t, victim.Start(t.Context())) })
			}
			killed++
		}
		if event%50 == 49 {
			s.await("the backlog to shrink", func(unfinished []string) bool { return len(unfinished) < 150 })
		}
		if event == *soakEvents/4 {
			early = s.fleet[0].MiB()
		}
	}
	restarts.Wait()
	s.settle()
	// The executor clears what a crash left when it next has work.
	s.breakPull(s.repos[0], s.open(s.repos[0], "last", fakehub.Files{"last.go": "package  last\n"}))
	s.settle()
	late := s.fleet[0].MiB()

	checks, fixes := s.checkGitHub()
	for _, process := range s.fleet {
		assert.Zero(t, process.Stop(), "%s drains and ends cleanly", process.Name)
	}
	s.checkNoSandboxIsLeft()
	if *soakDump != "" {
		program, err := localpg.Program("pg_dump")
		require.NoError(t, err)
		dump, err := exec.Command(program, "--inserts", "--no-owner", "--exclude-table-data=heartbeats", s.DatabaseURL).Output()
		require.NoError(t, err)
		// Only psql knows the lines that begin with a backslash.
		require.NoError(t, os.WriteFile(*soakDump, regexp.MustCompile(`(?m)^(\\|--).*\n+`).ReplaceAll(dump, nil), 0o644))
	}
	if *soakEvents >= 1000 {
		assert.Less(t, late, early*1.3+10, "the memory of a server that was never killed")
	}
	stored, err := s.Column(t.Context(), `SELECT pg_size_pretty(sum(pg_total_relation_size(relid))) FROM pg_stat_user_tables`)
	require.NoError(t, err)
	t.Logf("the tables and their indexes take %s", stored[0])
	t.Logf("%d events in %s with %d kills and %d failed replies: %d checks and %d fixes, none lost, doubled or open; one server went from %.0f to %.0f MiB",
		s.sent.Load(), time.Since(began).Round(time.Second), killed, s.failed.Load(), checks, fixes, early, late)
}

func startSoak(t *testing.T) *soak {
	s := &soak{T: t}
	self, err := os.Executable()
	require.NoError(t, err)
	s.Rig, err = rig.Start(t.Context(), t.TempDir(), self, fakehub.Options{
		Chaos:  s.chaos(rand.New(rand.NewPCG(*soakSeed, 1))),
		Unkind: fakehub.Unkindness{TokenLag: 40 * time.Millisecond, FrozenChecks: true, RateLimit: 10_000_000},
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })

	common := []string{asProgram + "=1", "PIPEPROOF_PACE=100ms", "PIPEPROOF_EXECUTOR_TOKEN=" + strings.Repeat("t", 32), "PIPEPROOF_DAILY_ATTACKS=100000"}
	executor, err := s.Rig.Run(t.Context(), "executor", "executor", append(common, "PIPEPROOF_SANDBOX_JOBS=2")...)
	require.NoError(t, err)
	executors := rig.Balance(executor)
	t.Cleanup(executors.Close)
	env := append(append(s.AppEnv(), common...), "PIPEPROOF_EXECUTOR_URL="+executors.URL, "PIPEPROOF_SANDBOX_JOBS=1")
	for i, command := range []string{"serve", "serve", "work", "work"} {
		process, err := s.Rig.Run(t.Context(), fmt.Sprint(command, i), command, env...)
		require.NoError(t, err)
		s.fleet = append(s.fleet, process)
	}
	s.fleet = append(s.fleet, executor)
	servers := rig.Balance(s.fleet[:2]...)
	t.Cleanup(servers.Close)
	t.Cleanup(func() {
		for _, process := range s.fleet {
			process.Kill()
		}
	})
	s.Hub.SetWebhookURL(servers.URL + app.WebhookRoute)

	for i := range *soakRepositories {
		repo, err := s.Hub.CreateRepo(t.Context(), fakehub.RepoOptions{Owner: fmt.Sprint("team", i%5), Name: fmt.Sprint("service", i), Private: true})
		require.NoError(t, err)
		_, err = repo.Commit(t.Context(), "main", fakehub.Files{ciPath: soakWorkflow})
		require.NoError(t, err)
		s.repos = append(s.repos, &soakRepo{Repo: repo})
	}
	return s
}

// chaos is called with the hub locked.
func (s *soak) chaos(random *rand.Rand) func() *fakehub.Fault {
	soon := http.Header{"Retry-After": {"1"}}
	faults := []fakehub.Fault{
		{Status: http.StatusInternalServerError},
		{Status: http.StatusServiceUnavailable},
		{Status: http.StatusUnauthorized},
		{Status: http.StatusBadGateway, AfterWrite: true},
		{Status: http.StatusGatewayTimeout, AfterWrite: true},
		{Status: http.StatusForbidden, Header: soon},
		{Status: http.StatusTooManyRequests, Header: soon},
	}
	return func() *fakehub.Fault {
		if !s.failing.Load() || random.IntN(10) > 0 {
			return nil
		}
		s.failed.Add(1)
		return &faults[random.IntN(len(faults))]
	}
}

// send ignores whether a webhook arrived, as GitHub does.
func (s *soak) send(random *rand.Rand, repo *soakRepo, event int) {
	ctx, notes := s.Context(), fakehub.Files{"notes.md": fmt.Sprint(event)}
	var pull *soakPull
	if len(repo.pulls) > 0 {
		pull = repo.pulls[random.IntN(len(repo.pulls))]
	}
	switch dice := random.IntN(100); {
	case event%100 == 3:
		s.open(repo, fmt.Sprint("flaw-", event), fakehub.Files{ciPath: soakWorkflow + "        env: {A: b}\n      - uses: actions/cache@main\n        if: false\n"}).flawed = true
	case event%50 == 7:
		s.breakPull(repo, s.open(repo, fmt.Sprint("format-", event), fakehub.Files{"a.go": "package  a\n"}))
	case dice < 30 || pull == nil || pull.closed || pull.flawed || pull.broken:
		s.open(repo, fmt.Sprint("notes-", event), notes)
	case dice < 70:
		pull.head = s.commit(repo, pull.branch, notes)
		s.count(repo.SyncPull(ctx, pull.number))
	case dice < 80:
		pull.closed = true
		s.count(repo.ClosePull(ctx, pull.number))
	default:
		before := repo.Head(ctx, "main")
		repo.pushed = s.commit(repo, "main", fakehub.Files{"log.md": fmt.Sprint(event)})
		s.count(repo.AnnouncePush(ctx, "main", before, repo.pushed))
	}
}

func (s *soak) count(error) { s.sent.Add(1) }

func (s *soak) commit(repo *soakRepo, branch string, files fakehub.Files) string {
	commit, err := repo.Commit(s.Context(), branch, files)
	require.NoError(s, err)
	return commit
}

func (s *soak) open(repo *soakRepo, branch string, files fakehub.Files) *soakPull {
	pull := &soakPull{branch: branch, head: s.commit(repo, branch, files)}
	number, err := repo.OpenPull(s.Context(), fakehub.Pull{Head: branch})
	s.count(err)
	pull.number, repo.pulls = number, append(repo.pulls, pull)
	return pull
}

func (s *soak) breakPull(repo *soakRepo, pull *soakPull) {
	pull.broken = true
	s.count(repo.FinishRun(s.Context(), fakehub.WorkflowRun{Path: ciPath, Pull: pull.number, Jobs: []fakehub.Job{{Name: "test", Conclusion: "failure", LogIsLost: true}}}))
}

func (s *soak) await(what string, done func(unfinished []string) bool) {
	ctx, cancel := context.WithTimeout(s.Context(), 10*time.Minute)
	defer cancel()
	var last []string
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		if unfinished, err := s.Unfinished(ctx); err == nil && done(unfinished) {
			return
		} else if err == nil {
			last = unfinished
		}
	}
	require.FailNow(s, "gave up waiting for "+what, "unfinished: %q", last)
}

// settle waits until every webhook that GitHub ever tried has been taken, and all its work is done.
func (s *soak) settle() {
	s.await("every webhook to arrive", func([]string) bool {
		missing, err := s.Column(s.Context(), `SELECT unnest($1::text[]) EXCEPT SELECT guid FROM deliveries`, s.Hub.Deliveries())
		return err == nil && len(missing) == 0
	})
	s.await("the work to end", func(unfinished []string) bool { return len(unfinished) == 0 })
}

func (s *soak) checkGitHub() (checks, fixes int) {
	for _, repo := range s.repos {
		activity := repo.Activity()
		checks, fixes = checks+len(activity.CheckRuns), fixes+len(activity.PullRequests)
		seen, titles := map[any]bool{}, map[[2]string]string{}
		once := func(key any) {
			assert.False(s, seen[key], "%s has %v twice", repo.Name, key)
			seen[key] = true
		}
		for _, run := range activity.CheckRuns {
			// A check that must change its conclusion is replaced.
			once([3]string{run.Name, run.ExternalID, run.Conclusion})
			for _, annotation := range run.Annotations {
				once(fmt.Sprint(run.ID, annotation))
			}
			assert.Equal(s, "completed", run.Status, "%s: %s", repo.Name, run.Name)
			assert.NotContains(s, run.Title, "could not", run.Summary)
			if run.Title != "Cancelled" {
				titles[[2]string{run.Commit, strings.TrimPrefix(run.Name, "Pipeproof / ")}] = run.Title + "\n" + run.Summary
			}
		}
		for _, upload := range activity.SARIFUploads {
			assert.False(s, upload.Failed, "%s: the SARIF of %s", repo.Name, upload.Ref)
		}
		for _, comment := range activity.Comments {
			once(comment.Pull)
		}
		for _, fix := range activity.PullRequests {
			once(fix.Base)
		}
		judged := func(commit string) bool {
			return titles[[2]string{commit, "audit"}] != "" && titles[[2]string{commit, "attack"}] != ""
		}
		assert.True(s, repo.pushed == "" || judged(repo.pushed), "%s: main's newest commit has its checks", repo.Name)
		for _, pull := range repo.pulls {
			assert.True(s, pull.closed || judged(pull.head), "%s: the head of %s has its checks", repo.Name, pull.branch)
			assert.True(s, pull.closed || titles[[2]string{pull.head, "tests"}] != "", "%s: the head of %s has its check of the tests", repo.Name, pull.branch)
			assert.Equal(s, pull.flawed, seen[pull.number], "%s: %s has a comment", repo.Name, pull.branch)
			assert.Equal(s, pull.broken, seen[pull.branch], "%s: %s has a fix: %s", repo.Name, pull.branch, titles[[2]string{pull.head, "repair"}])
		}
	}
	return checks, fixes
}

func (s *soak) checkNoSandboxIsLeft() {
	for _, pattern := range []string{"*/cache/runs/*/*", "*/cache/sandbox/bwrap/*/*"} {
		left, err := filepath.Glob(filepath.Join(s.Dir, pattern))
		require.NoError(s, err)
		assert.Empty(s, left)
	}
	processes, err := filepath.Glob("/proc/[0-9]*/mountinfo")
	require.NoError(s, err)
	for _, name := range processes {
		mounts, _ := os.ReadFile(name) // it may have ended
		assert.NotContains(s, string(mounts), filepath.Base(filepath.Dir(s.Dir)), "%s is in a sandbox", name)
	}
}
