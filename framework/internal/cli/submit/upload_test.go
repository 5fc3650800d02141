package submit

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/upload"
)

func TestWhatAnUploadLeavesOutIsListedByReason(t *testing.T) {
	var leftOut []upload.Omission
	for i := range namesPerReason + 1 {
		leftOut = append(leftOut, upload.Omission{Name: fmt.Sprintf("lib/%d/__pycache__/", i), Reason: ".gitignore"})
	}
	leftOut = append(leftOut, upload.Omission{Name: ".env", Reason: upload.Credentials}, upload.Omission{Name: "local.yaml", Reason: ".gitignore"})
	lines := omissions(leftOut, false)
	assert.Regexp(t, `^left out by \.gitignore: local\.yaml, lib/0/.*lib/18/__pycache__/, and 2 more`, lines[0])
	assert.Regexp(t, `^left out as credentials: \.env; .*!\.env in \.tfmesosignore$`, lines[1])
	assert.Regexp(t, `lib/20/__pycache__/$`, omissions(leftOut, true)[0])
}

func TestAServersConfigFileInAnUploadNamesItsSecrets(t *testing.T) {
	const server = `{"secretsDir": "../keys", "tokenFile": "t", "registries": {"example.com": {"username": "a", "passwordFile": "p"}}} // serve's`
	assert.Subset(t, secretsOf("/code/conf/server.json", []byte(server)), []string{"/code/keys", "/code/conf/t", "/code/conf/p"})
	assert.Empty(t, secretsOf("/code/train.json", []byte(`{"data": "corpus"}`)))
}
