package app

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

func TestEachChangeOfATokenIsAuditedOnceWhereverTheServerStops(t *testing.T) {
	t.Setenv("SUDO_USER", "grace")
	dir := t.TempDir()
	file, record := auth.File(filepath.Join(dir, auth.FileName)), auth.Token{User: "ada", Role: auth.Admin}
	token, err := file.Create(&record)
	require.NoError(t, err)
	db, _, err := store.Open(dir)
	require.NoError(t, err)
	defer db.Close()
	start := func() *tokenAudit {
		keyring := auth.NewKeyring("")
		require.NoError(t, keyring.Follow(file, nil))
		return &tokenAudit{keyring: keyring, search: db.Audit, add: func(records ...audit.Record) error { return db.Save(msg.Changes{Audit: records}) }}
	}

	unwritable := start()
	unwritable.add = func(...audit.Record) error { return errors.New("no space left") }
	require.Error(t, unwritable.move())
	copied, err := start().copy() // and then it crashes
	require.NoError(t, err)
	require.Len(t, copied, 1)

	_, err = file.Revoke("ada")
	require.NoError(t, err)
	last := start()
	require.NoError(t, last.keyring.MarkAudited(copied))
	_, err = file.Create(&auth.Token{User: "bob", Role: auth.User})
	require.NoError(t, err)
	_, err = last.copy()
	require.NoError(t, err)
	require.NoError(t, start().move())
	require.NoError(t, last.move())

	records, err := db.Audit(audit.Query{})
	require.NoError(t, err)
	require.Len(t, records, 3)
	assert.Equal(t, []string{"bob", "revoke"}, []string{records[0].Owner, records[1].Action})
	assert.Regexp(t, `^uid \d+ \((\S+, )?sudo by grace\)$`, records[2].From)
	assert.Equal(t, audit.Record{
		Seq: 1, At: records[2].At, Actor: records[2].Actor, Action: "create", Kind: audit.Token, Name: record.ID(), Owner: "ada", Detail: "role admin",
	}, records[2])
	text, err := os.ReadFile(string(file))
	require.NoError(t, err)
	assert.NotContains(t, string(text), "unaudited", "which an older tfmesos would refuse")
	text, err = os.ReadFile(filepath.Join(dir, store.FileName))
	require.NoError(t, err)
	assert.NotContains(t, string(text), token)
}
