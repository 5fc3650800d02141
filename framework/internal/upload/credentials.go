package upload

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/store"
)

// headBytes is how much of a file is searched for credentials.
const headBytes = 64 << 10

// The ends of the paths at which programs keep credentials, in lower case.
var (
	credentialFolders = strings.Fields(`.ssh .gnupg .aws .azure .oci .config/gcloud .config/gh .password-store`)
	credentialFiles   = strings.Fields(`
		.env .env.* .netrc _netrc .pgpass .my.cnf .pypirc .git-credentials .vault-token .htpasswd
		id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk key.pem *-key.pem *_key.pem *.key.pem privkey.pem
		*.key *.p12 *.pfx *.ppk *.jks *.keystore *.keytab *.kdbx *.tfstate *.tfstate.backup
		.dockercfg .docker/config.json containers/auth.json .ngc/config .kube/config kubeconfig
		.s3cfg .boto .passwd-s3fs rclone.conf credentials.json application_default_credentials.json client_secret*.json
		kaggle.json .databrickscfg .comet.config clearml.conf .modal.toml *huggingface/token *huggingface/stored_tokens
		.streamlit/secrets.toml .dvc/config.local`)
	// examples stand beside a .env, to show its variables without their values.
	examples = strings.Fields(`.env*.example .env*.sample .env*.template .env*.dist`)
	// settingsFiles hold credentials only if they have a secretSetting.
	settingsFiles = strings.Fields(`*.env .envrc .npmrc pip.conf .condarc secrets.y*ml secrets.json secrets.toml credentials credentials.y*ml`)
	secretSetting = regexp.MustCompile(`(?i)(key|token|secret|password|passwd|_auth)["']?[ \t]*[=:][ \t]*["']?[^\s"'$]|://[^/\s:]+:[^/\s@$]+@`)
)

// credentialContents are known whatever the file's name. Each form is tried only where its word occurs, which is much quicker.
var credentialContents = []struct {
	word string
	form *regexp.Regexp
}{
	{"PRIVATE KEY", regexp.MustCompile(`(?m)^\s*-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----\s*$|"private_key"\s*:\s*"-----BEGIN`)},
	{"PuTTY-User-Key-File-", regexp.MustCompile(`\APuTTY`)},
	{"AGE-SECRET-KEY-1", regexp.MustCompile(`(?m)^AGE-SECRET-KEY-1`)},
	{"aws_secret_access_key", regexp.MustCompile(`(?m)^aws_secret_access_key *= *[\w/+]{40}\s*$`)},
	{"Secret access key", regexp.MustCompile(`\A.*Access key ID,Secret access key`)},
	{`"refresh_token"`, regexp.MustCompile(`\A\s*\{[^{}]*"refresh_token"\s*:\s*"[^"]`)},
	{`"auths"`, regexp.MustCompile(`(?s)\A\s*\{.*"auths"\s*:.*"(auth|identitytoken|password)"\s*:\s*"[^"]`)},
	{"client-key-data:", regexp.MustCompile(`(?m)^\s+client-key-data: \S`)},
	// A token of tfmesos's, a server's list of them, and its store or a backup of that.
	{"tfmesos_", regexp.MustCompile(`\btfmesos_[A-Z2-7]{26,}\b`)},
	{`"sha256"`, regexp.MustCompile(`\A\s*\{\s*"tokens"\s*:\s*\[\s*\{\s*"sha256"`)},
}

// boltMagic is at this offset in a server's store, and in a backup of it.
const boltMagic, boltMagicOffset = "\xed\xda\x0c\xed", 16

// endsWithOne reports whether the last elements of an absolute path match one of the patterns.
func endsWithOne(file string, patterns []string) bool {
	file = strings.ToLower(file)
	base := filepath.Base(file)
	nested := filepath.Base(filepath.Dir(file)) + "/" + base
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		name := base
		if strings.Contains(pattern, "/") {
			name = nested
		}
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// isCredentialsFolder also knows a server's folders under any name, which only that server was told.
func isCredentialsFolder(dir string) bool {
	return endsWithOne(dir, credentialFolders) || exists(dir, store.FileName) || isSecretsDir(dir)
}

var secretsDirName = regexp.MustCompile(`(?i)secret|cred|key|vault|private`)

// isSecretsDir knows one by its layout. Code may have users/ and shared/ too, so those count only under a telling name.
func isSecretsDir(dir string) bool {
	if !exists(dir, "operator") && !secretsDirName.MatchString(filepath.Base(dir)) {
		return false
	}
	children, _ := os.ReadDir(dir)
	children = slices.DeleteFunc(children, func(child os.DirEntry) bool { return strings.HasPrefix(child.Name(), ".") })
	return len(children) > 0 && !slices.ContainsFunc(children, func(child os.DirEntry) bool {
		return !child.IsDir() || !slices.Contains([]string{"users", "operator", "shared"}, child.Name())
	})
}

func isCredentialsName(file string) bool {
	return endsWithOne(file, credentialFiles) && !endsWithOne(file, examples)
}

// holdsCredentials judges a file by its first bytes. Values are secrets that the user is known to have.
func holdsCredentials(file string, head []byte, values []string) bool {
	if path.Ext(file) == ".gz" { // as a backup often is
		if plain, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
			head, _ = io.ReadAll(io.LimitReader(plain, headBytes))
		}
	}
	switch {
	case endsWithOne(file, settingsFiles) && secretSetting.Match(head),
		len(head) > boltMagicOffset && bytes.HasPrefix(head[boltMagicOffset:], []byte(boltMagic)),
		slices.ContainsFunc(values, func(value string) bool { return value != "" && string(bytes.TrimSpace(head)) == value }):
		return true
	}
	for _, known := range credentialContents {
		if bytes.Contains(head, []byte(known.word)) && known.form.Match(head) {
			return true
		}
	}
	return false
}

// readHead returns as much of a file as fits the buffer.
func readHead(file string, buffer []byte) ([]byte, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	n, err := opened.ReadAt(buffer, 0)
	if err == io.EOF { //nolint:errorlint // as io.ReaderAt says
		err = nil
	}
	return buffer[:n], err
}
