package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/cmd/internal/rig"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	waitingJobs = 192
	// gitHubDelay makes the jobs wait, as they do for the real GitHub.
	gitHubDelay = 500 * time.Millisecond
)

type serverBench struct {
	*rig.Rig
	server *rig.Process
	repo   *fakehub.Repo
	calls  atomic.Int64
	slow   atomic.Bool
	// concluded gets the count of calls each time that a change's last check ends.
	concluded chan int64
}

// benchServer measures the real server, with a Postgres that syncs to disk and the local GitHub.
func benchServer(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "pipeproof-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &serverBench{concluded: make(chan int64, 1)}
	if b.Rig, err = rig.Start(ctx, dir, *binary, fakehub.Options{Observe: b.observe}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	if b.server, err = b.Run(ctx, "server", "serve", b.AppEnv()...); err != nil {
		return err
	}
	b.Hub.SetWebhookURL(b.server.URL() + app.WebhookRoute)
	time.Sleep(10 * time.Second)
	idle := b.server.MiB()
	fmt.Printf("an idle server: %.0f MiB (target 100)\n", idle)
	return errors.Join(missed(idle >= 100, "the idle server's memory"), b.quietPulls(ctx), b.scaling(ctx), b.intake(ctx))
}

func missed(miss bool, what string) error {
	if miss {
		return errors.New(what + " missed its target")
	}
	return nil
}

func (b *serverBench) observe(e fakehub.Exchange) {
	if b.slow.Load() {
		time.Sleep(gitHubDelay)
	}
	calls := b.calls.Add(1)
	if bytes.Contains(e.RequestBody, []byte(`"Pipeproof / tests"`)) && bytes.Contains(e.RequestBody, []byte(`"completed"`)) {
		select {
		case b.concluded <- calls:
		default:
		}
	}
}

// quietPulls opens one pull request in each of several repositories, so that no token and no mirror is warm.
func (b *serverBench) quietPulls(ctx context.Context) (err error) {
	var times []time.Duration
	var most int64
	for i := range 9 {
		if b.repo, err = b.Hub.CreateRepo(ctx, fakehub.RepoOptions{Owner: fmt.Sprint("team", i), Name: "shop", Private: true}); err != nil {
			return err
		}
		_, first := b.repo.Commit(ctx, "main", attackedProject)
		_, second := b.repo.Commit(ctx, "change", fakehub.Files{"README.md": "Hello\n"})
		began, before := time.Now(), b.calls.Load()
		_, err := b.repo.OpenPull(ctx, fakehub.Pull{Head: "change"})
		if err = errors.Join(first, second, err); err != nil {
			return err
		}
		select {
		case calls := <-b.concluded:
			times, most = append(times, time.Since(began)), max(most, calls-before)
		case <-time.After(time.Minute):
			return errors.New("a pull request's checks did not conclude")
		}
		if err := b.drain(ctx); err != nil {
			return err
		}
	}
	fmt.Printf("a repository's first pull request, which changes only prose: concluded in %.2f s at the median and %.2f s at worst, with at most %d API calls (targets 1 s and 12)\n",
		slices.Sorted(slices.Values(times))[len(times)/2].Seconds(), slices.Max(times).Seconds(), most)
	return missed(slices.Max(times) > time.Second || most > 12, "the quiet pull request")
}

func (b *serverBench) drain(ctx context.Context) error {
	for ; ; time.Sleep(20 * time.Millisecond) {
		if unfinished, err := b.Unfinished(ctx); err != nil || len(unfinished) == 0 {
			return err
		}
	}
}

func (b *serverBench) pause(ctx context.Context, paused bool) error {
	_, err := b.Column(ctx, `UPDATE river_queue SET paused_at = CASE WHEN $1 THEN now() END RETURNING
		pg_notify(current_schema() || '.river_control', json_build_object('action', CASE WHEN $1 THEN 'pause' ELSE 'resume' END, 'queue', name)::text)::text`, paused)
	time.Sleep(time.Second)
	return err
}

// scaling gives one process, and then two, the same backlog of jobs that only wait for GitHub: the commands of strangers.
func (b *serverBench) scaling(ctx context.Context) error {
	var took [2]time.Duration
	for i := range took {
		if i == 1 {
			worker, err := b.Run(ctx, "worker", "work", b.AppEnv()...)
			if err != nil {
				return err
			}
			defer worker.Stop()
		}
		err := b.pause(ctx, true)
		for range waitingJobs {
			err = errors.Join(err, b.repo.Say(ctx, 1, "stranger", "/pipeproof fix"))
		}
		b.slow.Store(true)
		began := time.Now()
		if err = errors.Join(err, b.pause(ctx, false), b.drain(ctx)); err != nil {
			return err
		}
		took[i] = time.Since(began)
		b.slow.Store(false)
	}
	ratio := took[0].Seconds() / took[1].Seconds()
	fmt.Printf("%d jobs that each wait %s for GitHub: one worker %.1f s, two %.1f s, %.2f times faster (target 1.8)\n",
		waitingJobs, gitHubDelay, took[0].Seconds(), took[1].Seconds(), ratio)
	return missed(ratio < 1.8, "the second worker")
}
