package upload

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePythonClientSendsTheSameFiles(t *testing.T) {
	files := map[string]string{
		".gitignore":     "*.ckpt\n!keep.ckpt\n/data/\nlogs/**/*.txt\nbuild/\nv[0-9]\n\\#odd\nwheels/\n",
		".tfmesosignore": "notes/\n!data/vocab.txt\n!certs/test.key\n!*.p12\n!wheels/\n!.aws/config\n",
		".dockerignore":  "docs\n!docs/used.md\n**/*.tmp\n*.md\n",
		"sub/.gitignore": "\xef\xbb\xbf/local\r\n!b.ckpt\r\n", "sub/.tfmesosignore": "tracked.py", "nested/.gitignore": "own",
		"server.json": `{"tokenFile": "a/plain"}`, "a/plain": "x", "copy": "the-token\n", "store/tfmesos.db": "", "vault/users/ada/k": "",
		"pem": "a\n-----BEGIN RSA PRIVATE KEY-----\n", "putty": "PuTTY-User-Key-File-3", "age": "AGE-SECRET-KEY-1A",
		"aws": "aws_secret_access_key = " + strings.Repeat("a", 40), "csv": "Access key ID,Secret access key", "gcp": `{"refresh_token": "a"}`,
		"auths": `{"auths": {"a": {"auth": "b"}}}`, "kube": "a:\n  client-key-data: b", "token": "tfmesos_" + strings.Repeat("A", 26),
		"tokens": `{"tokens": [{"sha256"`, "backup": strings.Repeat("\n", boltMagicOffset) + boltMagic, "harmless.env": "LR=1",
	}
	for _, known := range credentialContents {
		require.True(t, known.form.MatchString(files["gcp"]) || slices.ContainsFunc(strings.Fields("pem putty age aws csv auths kube token tokens"),
			func(name string) bool { return known.form.MatchString(files[name]) }), "no file has %s", known.word)
	}
	for name := range strings.FieldsSeq(`train.py a.ckpt keep.ckpt tracked.ckpt data/vocab.txt data/big logs/a.txt logs/x/y/a.txt logs/a.log build/tracked
		build/new v1 v10 #odd wheels/a.whl notes/a certs/test.key certs/a.p12 .aws/config docs/used.md docs/other sub/a.tmp a.md sub/a.md sub/local sub/b.ckpt
		sub/x/local sub/tracked.py sub/data/a nested/own nested/a.ckpt tfmesos-output/a é/ü.py excluded`) {
		files[name] = ""
	}
	for i, pattern := range slices.Concat(credentialFiles, examples, settingsFiles) {
		files[fmt.Sprintf("c%d/%s", i, strings.ReplaceAll(pattern, "*", "a"))] = "password=1"
	}
	for _, folder := range credentialFolders {
		files[folder+"/file"] = ""
	}
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	require.NoError(t, os.Symlink(filepath.Join(dir, "sub/a.md"), filepath.Join(dir, "sub/x/link")))

	compare := func(folder string) {
		options := Options{SecretValues: []string{"the-token"}, Secrets: []string{dir + "/a/plain"}}
		want, err := options.Pack(folder)
		require.NoError(t, err)
		const program = `import pathlib, sys, tfmesos._upload as u; sys.stdout.buffer.write(u.Upload(pathlib.Path(sys.argv[1]), "the-token").archive())`
		var stderr bytes.Buffer
		python := exec.Command("python3", "-B", "-c", program, folder)
		python.Dir, python.Stderr = "../../../python", &stderr
		got, err := python.Output()
		require.NoError(t, err, stderr.String())
		require.NoError(t, check(bytes.NewReader(got)))
		assert.Equal(t, headersOf(t, want.Data), headersOf(t, got))
	}
	compare(dir)
	git := exec.Command("sh", "-c", "git init -q && git init -q nested && git add -f tracked.ckpt build/tracked sub/tracked.py a.md pem && echo excluded >.git/info/exclude")
	git.Dir = dir
	require.NoError(t, git.Run())
	compare(dir)
	compare(dir + "/sub")
}

func headersOf(t *testing.T, archive []byte) (headers []string) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(t, err)
	for entries := tar.NewReader(plain); ; {
		h, err := entries.Next()
		if err != nil {
			require.ErrorIs(t, err, io.EOF)
			return headers
		}
		headers = append(headers, fmt.Sprintf("%s %o %d %s", h.Name, h.Mode, h.Size, h.Linkname))
	}
}
