package store

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// webhookKey has a zero after the receiver's name, which contains none, so that each backlog's keys lie together.
func webhookKey(key msg.WebhookKey) []byte {
	return append(append([]byte(key.Receiver), 0), seqKey(key.Seq)...)
}

func (r Records) saveWebhooks(added []msg.Webhook, removed []msg.WebhookKey) error {
	if r.Webhooks == nil {
		return nil
	}
	var errs []error
	for _, webhook := range added {
		errs = append(errs, put(r.Webhooks, webhookKey(webhook.WebhookKey), webhook))
	}
	for _, key := range removed {
		errs = append(errs, r.Webhooks.Delete(webhookKey(key)))
	}
	return errors.Join(errs...)
}

// Webhook returns a stored webhook. Its ID is "" if it has been removed.
func (s *Store) Webhook(key msg.WebhookKey) (msg.Webhook, error) {
	webhook := msg.Webhook{WebhookKey: key}
	err := s.view(func(r Records) error { return get(r.Webhooks, webhookKey(key), &webhook) })
	return webhook, err
}

// Backlogs returns that of each receiver for which a webhook is stored.
func (s *Store) Backlogs() (backlogs map[string]msg.Backlog, err error) {
	err = s.view(func(r Records) (err error) { backlogs, err = r.backlogs(); return err })
	return backlogs, err
}

// backlogs reads only the two ends of each.
func (r Records) backlogs() (map[string]msg.Backlog, error) {
	backlogs := map[string]msg.Backlog{}
	for first := firstKey(r.Webhooks.From(nil)); first != nil; {
		name, _, _ := bytes.Cut(first, []byte{0})
		past := append(bytes.Clone(name), 1)
		last := firstKey(r.Webhooks.Before(past))
		if len(first) != len(past)+seqSize || len(last) != len(first) {
			return nil, damaged("a key of the webhooks for %q is unreadable", name)
		}
		backlogs[string(name)] = msg.Backlog{First: binary.BigEndian.Uint64(first[len(past):]), End: binary.BigEndian.Uint64(last[len(past):]) + 1}
		first = firstKey(r.Webhooks.From(past))
	}
	return backlogs, nil
}
