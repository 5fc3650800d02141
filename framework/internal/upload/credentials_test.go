package upload

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// keyHeader is split, so that this file is not itself taken for a key.
const keyHeader = "-----BEGIN RSA PRIVATE" + " KEY-----"

func TestCredentialsAreLeftOutAndNamed(t *testing.T) {
	secret := tree{
		"deploy":              keyHeader + "\r\nMIIE\r\n",
		"chain.pem":           "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n" + keyHeader + "\nMIIE\n",
		"project-123.json":    `{"type": "service_account", "private_key": "` + keyHeader + `\nMIIE"}`,
		"pull.json":           `{"auths": {"example.com": {"auth": "YTpi"}}}`,
		"aws.ini":             "[default]\naws_secret_access_key = " + strings.Repeat("a", 40) + "\n",
		"prod.env":            "LR=1\nWANDB_API_KEY=abc\n",
		".npmrc":              "//example.com/:_authToken=abc",
		"my-token":            "tfmesos_" + strings.Repeat("A", 26) + "\n",
		".env.prod":           "-> ../elsewhere",
		"operator-token":      "hunter2\n",
		"tracked/.env.local":  "",
		"tracked/Server.KEY":  "",
		".docker/config.json": "",
	}.with(".env", "id_ed25519", ".netrc", "kaggle.json", ".kube/config")
	harmless := tree{
		"ca.pem":     "-----BEGIN CERTIFICATE-----\nMIIB\n",
		"parse.py":   `if line == "` + keyHeader + `":`,
		"train.env":  "LR=1\nAPI_KEY=$API_KEY\n",
		"vocab.json": `{"tokens": ["a"], "auths": 3, "refresh_token": 4}`,
	}.with(".env.example", "id_ed25519.pub", "monkey.pem", "config.json", "secrets/__init__.py", "app/users/a.py", "venv/.env/bin/activate")
	files := tree{}.with(".ssh/config", ".aws/credentials", "secrets-1/shared/wandb")
	want := []Omission{{".ssh/", Credentials}, {".aws/", Credentials}, {"secrets-1/", Credentials}}
	for name, text := range secret {
		files[name], want = text, append(want, Omission{name, Credentials})
	}
	for name, text := range harmless {
		files[name] = text
	}
	dir, _ := inGit(t, files, "git init -q; git add tracked")
	archive, err := Options{SecretValues: []string{"", "hunter2"}}.Pack(dir)
	require.NoError(t, err)
	assert.ElementsMatch(t, want, archive.LeftOut)
	assert.Equal(t, len(harmless), archive.Files)
}

func TestAServersFilesAreKnownUnderAnyName(t *testing.T) {
	dir := tree{}.with("a", "uploads/x").write(t)
	db, _, err := store.Open(dir)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	_, err = auth.File(filepath.Join(dir, "users")).Create(&auth.Token{User: "ada", Role: auth.User})
	require.NoError(t, err)
	gzip := exec.Command("sh", "-c", "gzip <tfmesos.db >backup.gz")
	gzip.Dir = dir
	require.NoError(t, gzip.Run())
	assert.Subset(t, leftOut(t, dir), []string{"backup.gz credentials", "tfmesos.db credentials", "uploads/ credentials", "users credentials"})
}

func TestTheDefaultDataFolderIsNotOfferedForSending(t *testing.T) {
	assert.Equal(t, []string{"tfmesos-data/ " + OwnFiles}, leftOut(t, tree{}.with("a", "tfmesos-data/tfmesos.db").write(t)))
}

func TestAConfigFileInTheFolderNamesSecrets(t *testing.T) {
	dir := tree{".gitignore": "z.json\n.*", "z.json": "keys"}.with("a", "conf/keys/x").write(t)
	archive, err := Options{SecretsOf: func(file string, data []byte) []string {
		return []string{filepath.Join(filepath.Dir(file), "conf", string(data))}
	}}.Pack(dir)
	require.NoError(t, err)
	assert.Equal(t, 1, archive.Files)
	assert.Contains(t, archive.LeftOut, Omission{"conf/keys/", Credentials})
}

func TestCredentialsAreSentOnlyByName(t *testing.T) {
	for own, want := range map[string]string{
		"!.env":           ".env a",
		"!/lib/test.key":  "a lib/test.key",
		"!.aws/config":    ".aws/config a",
		"!.aws/":          ".aws/config .aws/region a",
		"!*\n!lib/\n!*.*": "a",
	} {
		dir := tree{OwnIgnore: own + "\n" + OwnIgnore}.with("a", ".env", "lib/test.key", ".aws/config", ".aws/region").write(t)
		assert.Equal(t, want, packed(t, dir), own)
	}
	_, err := Options{}.Pack(filepath.Join(tree{}.with(".aws/sso/cache").write(t), ".aws/sso"))
	assert.ErrorContains(t, err, `such as "cache" (credentials)`)
}
