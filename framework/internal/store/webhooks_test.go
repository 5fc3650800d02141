package store

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

func TestEachReceiversBacklogIsKeptApartAndIsInABackup(t *testing.T) {
	s, dir := openIn(t, t.TempDir()), t.TempDir()
	var changes msg.Changes
	for _, receiver := range []string{"chat", "chat-2", "pager"} {
		for seq := range uint64(300) {
			changes.Webhooks = append(changes.Webhooks, msg.Webhook{WebhookKey: msg.WebhookKey{Receiver: receiver, Seq: seq}, ID: receiver, Body: []byte(`{"a":1}`)})
		}
	}
	changes.RemovedWebhooks = []msg.WebhookKey{{Receiver: "chat", Seq: 0}, {Receiver: "unknown", Seq: 1}}
	require.NoError(t, s.Save(changes))
	require.NoError(t, os.WriteFile(filepath.Join(dir, FileName), takeBackup(t, s), 0o600))

	s = openIn(t, dir)
	backlogs, err := s.Backlogs()
	require.NoError(t, err)
	assert.Equal(t, map[string]msg.Backlog{"chat": {First: 1, End: 300}, "chat-2": {End: 300}, "pager": {End: 300}}, backlogs)
	for i, want := range []msg.Webhook{{WebhookKey: changes.RemovedWebhooks[0]}, changes.Webhooks[1]} {
		got, err := s.Webhook(changes.Webhooks[i].WebhookKey)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
