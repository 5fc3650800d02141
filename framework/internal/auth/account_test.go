package auth

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestOnlyAnAdminGoesWithoutAnAccount(t *testing.T) {
	file, keyring := File(filepath.Join(t.TempDir(), FileName)), NewKeyring("")
	require.NoError(t, keyring.Follow(file, func(err error) { t.Error(err) }))
	named := &job.Account{Name: "ada", IDs: "1000:100"}
	create(t, file, Token{User: "ada", Role: User, RunAs: named})
	assert.Equal(t, named, keyring.Identify(create(t, file, Token{User: "ada", Role: User})).RunAs)
	// Files on the agents belong to these ids, so they must never change.
	assert.Equal(t, &job.Account{IDs: "1907767256:1907767256"}, keyring.Identify(create(t, file, Token{User: "bob", Role: User})).RunAs)
	assert.Nil(t, keyring.Identify(create(t, file, Token{User: "eve", Role: Admin})).RunAs)

	for owner, want := range map[string]*job.Account{"": nil, "eve": nil, "ada": named, "bob": PrivateAccount("bob"), "gone": PrivateAccount("gone")} {
		admin, account := keyring.RightsOf(owner, nil)
		assert.Equal(t, want, account, owner)
		assert.Equal(t, want == nil, admin, owner)
	}
	admin, account := keyring.RightsOf("eve", named)
	assert.False(t, admin)
	assert.Equal(t, named, account)
}

func TestTwoUsersNeverShareAPrivateAccount(t *testing.T) {
	file, seen := File(filepath.Join(t.TempDir(), FileName)), map[job.Account]string{}
	for i := 0; ; i++ {
		user := "user" + strconv.Itoa(i)
		if first, ok := seen[*PrivateAccount(user)]; ok {
			create(t, file, Token{User: first, Role: User})
			_, err := file.Create(&Token{User: user, Role: User})
			require.ErrorContains(t, err, "the same uid")
			break
		}
		seen[*PrivateAccount(user)] = user
	}
	tokens, err := file.Read()
	require.NoError(t, err)
	assert.Len(t, tokens, 1)
}

func TestTokensThatAnyoneCouldHaveWrittenAreRefused(t *testing.T) {
	file := File(filepath.Join(t.TempDir(), FileName))
	create(t, file, Token{User: "ada", Role: Admin})
	require.NoError(t, os.Chmod(string(file), 0o666))
	require.ErrorContains(t, NewKeyring("").Follow(file, nil), "every account can write")
}
