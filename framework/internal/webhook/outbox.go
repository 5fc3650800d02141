package webhook

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// MaxBacklog is how many webhooks may wait for one receiver.
const MaxBacklog = 100_000

// Store holds the webhooks that wait. Package store has the real one, and says what the methods do.
type Store interface {
	Save(msg.Changes) error
	Webhook(msg.WebhookKey) (msg.Webhook, error)
	Backlogs() (map[string]msg.Backlog, error)
}

// Stats counts one receiver's webhooks. All but Waiting count from the server's start.
type Stats struct{ Waiting, Delivered, Failures, Dropped uint64 }

// Outbox is the engine's store, on a server. It is safe for concurrent use, but for Configure and Close, which take turns.
type Outbox struct {
	// Records are the readers' copy of the store. Set them before the first Save.
	Records *view.Records

	store Store
	log   *logrus.Logger
	limit uint64
	// configured is set by the first Configure.
	configured bool

	// saving is held through a commit, and mu only for moments. Changing queues takes both.
	saving, mu sync.Mutex
	queues     map[string]*queue // by name
	// former has the receivers that have been removed, whose drops must still show.
	former map[string]Stats
}

// NewOutbox returns one with no receiver.
func NewOutbox(store Store, log *logrus.Logger) *Outbox {
	return &Outbox{store: store, log: log, limit: MaxBacklog, former: map[string]Stats{}}
}

// encoded is an event that is ready to be stored.
type encoded struct {
	eventType, id string
	body          []byte
}

// Save stores the changes in one commit with the webhooks that they cause. Records must not have these changes yet.
func (o *Outbox) Save(changes msg.Changes) error {
	o.saving.Lock()
	defer o.saving.Unlock()
	var afterwards []func()
	if events := o.eventsOf(changes); len(events) > 0 {
		for _, q := range o.queues {
			afterwards = append(afterwards, q.extend(&changes, events, o.limit))
		}
	}
	if err := o.store.Save(changes); err != nil {
		return err
	}
	for _, stored := range afterwards {
		stored()
	}
	return nil
}

func (o *Outbox) eventsOf(changes msg.Changes) (list []encoded) {
	if len(o.queues) == 0 {
		return nil
	}
	var events []event
	now := time.Now().UTC()
	for _, change := range changes.Health {
		events = append(events, healthEvent(change, now))
	}
	for _, e := range append(events, jobEvents(o.Records, changes.Runs, now)...) {
		body, _ := json.Marshal(e) // its types always encode
		list = append(list, encoded{e.Type, "msg_" + rand.Text(), body})
	}
	return list
}

// Configure sets the receivers, which have their Keys, and each another Name. One that has had its name before
// goes on with that backlog. The backlog of any other name is dropped, but not by the first call: a server may have been
// started without its config file. After an error, nothing has changed.
func (o *Outbox) Configure(receivers []Receiver) error {
	stored, err := o.store.Backlogs()
	if err != nil {
		return err
	}
	removed := o.replaceQueues(receivers, stored)
	for name, q := range removed {
		q.close()
		stored[name] = msg.Backlog{First: q.first, End: q.end}
		o.retire(name, q.currentStats())
	}
	for name, backlog := range stored {
		switch {
		case o.queues[name] != nil || backlog.End == backlog.First:
		case o.configured:
			o.drop(name, backlog)
		default:
			o.log.WithField("receiver", name).Warnf("%d webhooks wait for a receiver that the config file does not name; "+
				"put it back, with that name, or reload to drop them", backlog.End-backlog.First)
		}
	}
	o.configured = true
	return nil
}

// replaceQueues returns those that are no longer wanted.
func (o *Outbox) replaceQueues(receivers []Receiver, stored map[string]msg.Backlog) (removed map[string]*queue) {
	o.saving.Lock()
	defer o.saving.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	removed, o.queues = o.queues, map[string]*queue{}
	for _, receiver := range receivers {
		q := removed[receiver.Name]
		if q == nil {
			q = startQueue(&receiver, stored[receiver.Name], o.former[receiver.Name], o.store, o.log)
		} else {
			q.reconfigure(&receiver)
		}
		o.queues[receiver.Name] = q
		delete(removed, receiver.Name)
	}
	return removed
}

func (o *Outbox) retire(name string, stats Stats) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stats.Waiting = 0
	o.former[name] = stats
}

func (o *Outbox) drop(name string, backlog msg.Backlog) {
	log := o.log.WithField("receiver", name)
	if err := removeRange(o.store, name, backlog); err != nil {
		log.Warnf("cannot drop the webhooks of a receiver that has left the config file: %v", err)
		return
	}
	stats := o.Stats()[name]
	stats.Dropped += backlog.End - backlog.First
	o.retire(name, stats)
	log.Warnf("dropped the webhooks of a receiver that has left the config file: %d were waiting", backlog.End-backlog.First)
}

// Stats returns those of each receiver, by name.
func (o *Outbox) Stats() map[string]Stats {
	o.mu.Lock()
	defer o.mu.Unlock()
	stats := maps.Clone(o.former)
	for name, q := range o.queues {
		stats[name] = q.currentStats()
	}
	return stats
}

// Close stops the deliveries. What waits stays in the store.
func (o *Outbox) Close() {
	for _, q := range o.replaceQueues(nil, nil) {
		q.close()
	}
}
