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
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pipeproof/pipeproof/app"
	"github.com/pipeproof/pipeproof/sandbox/fakehub"
)

const (
	eventsPerSecond = 500
	intakeEvents    = 10 * eventsPerSecond
	// warmUpEvents open the connections and prepare the statements, and are not timed.
	warmUpEvents    = 2 * eventsPerSecond
	intakeTargetP99 = 50 * time.Millisecond
	// maxConnections keeps a server that falls behind from using up the sender's files.
	maxConnections = 256
)

// intake sends pull request events at a steady rate. The queues are paused, so that only intake is measured.
func (b *serverBench) intake(ctx context.Context) error {
	payload, err := b.pullPayload(ctx)
	if err = errors.Join(err, b.pause(ctx, true)); err != nil {
		return err
	}
	times, err := b.sendSteadily(payload, warmUpEvents+intakeEvents)
	if err != nil {
		return err
	}
	stored, err := b.Column(ctx, `SELECT count(*)::text FROM river_job WHERE kind = 'admit' AND finalized_at IS NULL`)
	if err != nil {
		return err
	}
	if stored[0] != strconv.Itoa(len(times)) {
		return fmt.Errorf("%d webhooks were answered, and %s jobs stored", len(times), stored[0])
	}
	times = slices.Sorted(slices.Values(times[warmUpEvents:]))
	median, p99 := times[len(times)/2], times[len(times)*99/100]
	fmt.Printf("intake of %d KiB events at %d a second: %.1f ms at the median, p99 %.1f ms (target %s)\n",
		len(payload)>>10, eventsPerSecond, 1000*median.Seconds(), 1000*p99.Seconds(), intakeTargetP99)
	return missed(p99 >= intakeTargetP99, "intake")
}

// sendSteadily does not wait for answers, and times each event from the moment that
// it was due. So a server that falls behind cannot slow the load, or hide the delay.
func (b *serverBench) sendSteadily(payload []byte, events int) ([]time.Duration, error) {
	client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections}}
	defer client.CloseIdleConnections()
	signature := fakehub.Signature(b.Hub.WebhookSecret, payload)
	times := make([]time.Duration, events)
	var sending errgroup.Group
	began := time.Now()
	for i := range events {
		due := began.Add(time.Duration(i) * time.Second / eventsPerSecond)
		time.Sleep(time.Until(due))
		sending.Go(func() error {
			err := b.deliver(client, payload, signature)
			times[i] = time.Since(due)
			return err
		})
	}
	return times, sending.Wait()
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
