package auth

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyANewUserIsRefusedForAnothersNamespace(t *testing.T) {
	file, keyring := File(filepath.Join(t.TempDir(), FileName)), NewKeyring("")
	require.NoError(t, keyring.Follow(file, nil))
	create(t, file, Token{User: "ada-l", Role: User})
	create(t, file, Token{User: "ada-l", Role: Reader})
	_, err := file.Create(&Token{User: "Ada_L", Role: User})
	require.EqualError(t, err, "Ada_L would get the namespace /ada-l, which is that of ada-l; choose another name")
	assert.Len(t, keyring.Unaudited(), 2)
	require.NoError(t, keyring.CheckNamespaces())

	require.NoError(t, file.change(func(f *fileFormat) error { f.Tokens[1].User = "Ada_L"; return nil }))
	create(t, file, Token{User: "Ada_L", Role: User})
	require.ErrorContains(t, keyring.CheckNamespaces(), "rename Ada_L")
}
