package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/app/localpg"
	"github.com/pipeproof/pipeproof/cmd/internal/rig"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	senders     = 16
	intakeTime  = 8 * time.Second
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
	// concluded gets the count of calls each time that an attack's check ends.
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
	if bytes.Contains(e.RequestBody, []byte(`"Pipeproof / attack"`)) && bytes.Contains(e.RequestBody, []byte(`"completed"`)) {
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
	fmt.Printf("a repository's first pull request, which leaves CI alone: concluded in %.2f s at the median and %.2f s at worst, with at most %d API calls (targets 1 s and 12)\n",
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

// intake sends pull request events as fast as they are taken. The queues are paused, so that only intake is measured.
func (b *serverBench) intake(ctx context.Context) error {
	payload, err := b.pullPayload(ctx)
	if err = errors.Join(err, b.pause(ctx, true)); err != nil {
		return err
	}
	baseline, err := b.pgbench(ctx)
	if err != nil {
		return err
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	signature, began := fakehub.Signature(b.Hub.WebhookSecret, payload), time.Now()
	times, failures := make([][]time.Duration, senders), make([]error, senders)
	var sending sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			for failures[i] == nil && time.Since(began) < intakeTime {
				sent := time.Now()
				failures[i] = b.deliver(client, payload, signature)
				times[i] = append(times[i], time.Since(sent))
			}
		})
	}
	sending.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	rate, p99 := float64(len(all))/time.Since(began).Seconds(), all[len(all)*99/100]
	stored, err := b.Column(ctx, `SELECT count(*)::text FROM river_job WHERE kind = 'admit' AND finalized_at IS NULL`)
	if err = errors.Join(append(failures, err)...); err != nil {
		return err
	} else if stored[0] != strconv.Itoa(len(all)) {
		return fmt.Errorf("%d webhooks were answered, and %s jobs stored", len(all), stored[0])
	}
	fmt.Printf("intake of %d KiB events from %d senders: %.0f a second, %.1f%% of pgbench's %.0f single inserts; p99 %.1f ms (targets 15%% and 50 ms)\n",
		len(payload)>>10, senders, rate, 100*rate/baseline, baseline, float64(p99)/float64(time.Millisecond))
	return missed(rate < 0.15*baseline || p99 >= 50*time.Millisecond, "intake")
}

func (b *serverBench) pullPayload(ctx context.Context) (payload []byte, err error) {
	catcher := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { payload, _ = io.ReadAll(r.Body) }))
	defer catcher.Close()
	b.Hub.SetWebhookURL(catcher.URL)
	err = b.repo.SyncPull(ctx, 1)
	return payload, err
}

func (b *serverBench) deliver(client *http.Client, payload []byte, signature string) error {
	request, err := http.NewRequest(http.MethodPost, b.server.URL()+app.WebhookRoute, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {"pull_request"}, "X-Github-Delivery": {rand.Text()}, "X-Hub-Signature-256": {signature},
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	} else if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("a webhook was answered with %s", response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

func (b *serverBench) pgbench(ctx context.Context) (float64, error) {
	program, err := localpg.Program("pgbench")
	script := filepath.Join(b.Dir, "insert.sql")
	_, created := b.Column(ctx, `CREATE TABLE baseline (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, body text)`)
	if err = errors.Join(err, created, os.WriteFile(script, []byte("INSERT INTO baseline (body) VALUES ('x');\n"), 0o644)); err != nil {
		return 0, err
	}
	out, err := exec.CommandContext(ctx, program, "-n", "-f", script, "-c", strconv.Itoa(senders), "-j", "2", "-T", fmt.Sprint(intakeTime.Seconds()), b.DatabaseURL).CombinedOutput()
	found := regexp.MustCompile(`tps = ([\d.]+)`).FindSubmatch(out)
	if found == nil {
		return 0, errors.Join(fmt.Errorf("pgbench: %s", out), err)
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
