package webhook

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

const (
	firstPause, longestPause = time.Second, 5 * time.Minute
	// removeEvery spaces the commits that remove what has been delivered, so that they do not slow the scheduler's.
	removeEvery = 100 * time.Millisecond
	// removeBatch is how many webhooks one such commit removes.
	removeBatch = 1000
)

// queue delivers one receiver's backlog.
type queue struct {
	name  string
	store Store
	log   *logrus.Entry

	// Each of these holds one signal at most.
	added, delivered, reconfigured chan struct{}
	stop                           context.CancelFunc
	workers                        sync.WaitGroup
	logDrops                       rate.Sometimes

	mu       sync.Mutex
	receiver *Receiver
	// The store has the webhooks from first up to end. Those from next on have yet to be delivered.
	first, next, end uint64
	stats            Stats
}

func startQueue(receiver *Receiver, stored msg.Backlog, stats Stats, store Store, log *logrus.Logger) *queue {
	q := &queue{
		name: receiver.Name, store: store, log: log.WithField("receiver", receiver.Name), receiver: receiver,
		added: make(chan struct{}, 1), delivered: make(chan struct{}, 1), reconfigured: make(chan struct{}, 1),
		logDrops: rate.Sometimes{Interval: time.Minute}, first: stored.First, next: stored.First, end: stored.End, stats: stats,
	}
	var ctx context.Context
	ctx, q.stop = context.WithCancel(context.Background())
	q.workers.Go(func() { q.deliver(ctx) })
	q.workers.Go(func() { q.removeDelivered(ctx) })
	return q
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// close stops the queue, and removes what it has delivered.
func (q *queue) close() {
	q.stop()
	q.workers.Wait()
	q.remove()
}

func (q *queue) reconfigure(receiver *Receiver) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.receiver = receiver
	signal(q.reconfigured)
}

// extend adds to changes the events that the receiver wants, and drops the oldest beyond the limit.
// Once they are stored, stored must be called. Only one commit at a time may do this.
func (q *queue) extend(changes *msg.Changes, events []encoded, limit uint64) (stored func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first, end := q.first, q.end
	for _, e := range events {
		if q.receiver.wants(e.eventType) {
			changes.Webhooks = append(changes.Webhooks, msg.Webhook{WebhookKey: msg.WebhookKey{Receiver: q.name, Seq: end}, ID: e.id, Body: e.body})
			end++
		}
	}
	for ; end-first > limit; first++ {
		changes.RemovedWebhooks = append(changes.RemovedWebhooks, msg.WebhookKey{Receiver: q.name, Seq: first})
	}
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.first, q.end = max(q.first, first), end; q.next < first {
			q.stats.Dropped, q.next = q.stats.Dropped+first-q.next, first
			q.logDrops.Do(func() {
				q.log.Errorf("dropping the oldest webhooks, %d so far, since %d wait for this receiver", q.stats.Dropped, limit)
			})
		}
		signal(q.added)
	}
}

// deliver sends one webhook at a time, until ctx ends.
func (q *queue) deliver(ctx context.Context) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.2}
	for failing := false; ctx.Err() == nil; {
		q.mu.Lock()
		receiver, seq, waiting := q.receiver, q.next, q.end-q.next
		q.mu.Unlock()
		if waiting == 0 {
			select {
			case <-ctx.Done():
			case <-q.added:
			case <-q.reconfigured:
			}
			continue
		}
		switch wait, err := q.try(ctx, transport, receiver, seq); {
		case ctx.Err() != nil:
		case err != nil:
			failing, wait = true, max(pauses.NextBackOff(), min(wait, longestPause))
			q.log.WithField("waiting", waiting).Warnf("cannot deliver a webhook, and will try again in %s: %v", wait.Round(time.Second), err)
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			case <-q.reconfigured: // which may have mended it
				pauses.Reset()
			}
		case failing:
			q.log.Info("the receiver takes webhooks again")
			pauses.Reset()
			failing = false
		}
	}
}

func (q *queue) try(ctx context.Context, transport http.RoundTripper, to *Receiver, seq uint64) (wait time.Duration, err error) {
	webhook, err := q.store.Webhook(msg.WebhookKey{Receiver: q.name, Seq: seq})
	if err == nil && webhook.ID != "" { // or else it has just been dropped
		wait, err = post(ctx, transport, to, webhook)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case err != nil && ctx.Err() != nil: // it was cut short, through no fault of the receiver's
		return 0, err
	case err != nil:
		q.stats.Failures++
		return wait, err
	case webhook.ID != "":
		q.stats.Delivered++
	case q.next <= seq: // the commit that has dropped it has yet to count it
		q.stats.Dropped++
	}
	q.next = max(q.next, seq+1)
	signal(q.delivered)
	return 0, nil
}

func (q *queue) removeDelivered(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.delivered:
		}
		q.remove()
		select {
		case <-ctx.Done():
		case <-time.After(removeEvery):
		}
	}
}

// remove takes what has been delivered out of the store. What it leaves there is only sent again after a restart.
func (q *queue) remove() {
	q.mu.Lock()
	done := msg.Backlog{First: q.first, End: q.next}
	q.mu.Unlock()
	if err := removeRange(q.store, q.name, done); err != nil {
		q.log.Debugf("cannot remove delivered webhooks: %v", err) // the engine tells of a store that fails
		signal(q.delivered)
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.first = max(q.first, done.End)
}

func removeRange(store Store, receiver string, backlog msg.Backlog) error {
	for seq := backlog.First; seq < backlog.End; {
		var changes msg.Changes
		for ; seq < backlog.End && len(changes.RemovedWebhooks) < removeBatch; seq++ {
			changes.RemovedWebhooks = append(changes.RemovedWebhooks, msg.WebhookKey{Receiver: receiver, Seq: seq})
		}
		if err := store.Save(changes); err != nil {
			return err
		}
	}
	return nil
}

func (q *queue) currentStats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := q.stats
	stats.Waiting = q.end - q.next
	return stats
}
