package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/audit"
)

func TestWebhooks(t *testing.T) {
	dir := t.TempDir()
	file, err := Parse(filepath.Join(dir, "config.json"), []byte(`{"webhooks": [
		{"url": "https://chat.test:8443/hidden/1", "secretFile": "key"},
		{"url": "https://chat.test:8443/hidden/2", "secretFile": "key", "events": ["job.failed", "gpu.*"]},
		{"url": "https://chat.test:8443/hidden/2", "secretFile": "key", "name": "pager"}]}`))
	require.NoError(t, err)
	assert.Regexp(t, `^chat.test-[0-9a-f]{8}$`, file.Webhooks[0].Name)
	assert.Equal(t, []string{"job.failed", "gpu.*"}, file.Webhooks[1].Events)
	assert.Equal(t, "pager", file.Webhooks[2].Name)
	assert.Contains(t, file.PrivateFiles(), filepath.Join(dir, "key"))

	_, _, err = file.Receivers()
	require.ErrorContains(t, err, "config.json:2: webhooks[0].secretFile: open ")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key"), []byte("short\n"), 0o600))
	receivers, warnings, err := file.Receivers()
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("short")}, receivers[2].Keys)
	assert.Contains(t, warnings[2], "config.json:4: webhooks[2].secretFile: a secret of under 24 bytes")
}

func TestABadWebhookIsRefusedWithTheFixAndWithoutItsURL(t *testing.T) {
	const url, key = `"url": "https://chat.test/hidden"`, `"secretFile": "key"`
	const good = url + ", " + key
	for entry, want := range map[string]string{
		`{` + good + `, "events": ["job.faild"]}`:                  `webhooks[0].events[0]: there is no event "job.faild"; did you mean "job.failed"?`,
		`{` + good + `, "events": "gpu"}`:                          `did you mean "gpu.*"?`,
		`{` + good + `, "events": "everything"}`:                   `give any of job.started, `,
		`{` + good + `, "events": []}`:                             `leave "events" out`,
		`{` + good + `, "events": "https://chat.test/hidden"}`:     `this is no event's name`,
		`{` + good + `, "name": "https://chat.test/hidden"}`:       `this is no usable name`,
		`{` + good + `, "event": "job.failed"}`:                    `did you mean "events"?`,
		`{` + good + `, ` + url + `}`:                              `url`,
		`{` + good + `}, {` + good + `}`:                           `webhooks[1]: the webhook on line 1 has the same url or name`,
		`{` + url + `}`:                                            `name a file that holds one with "secretFile"`,
		`{` + url + `, "secret": "hidden"}`:                        `a password cannot be written in this file`,
		`{` + key + `}`:                                            `the webhook has no url`,
		`{` + key + `, "url": "chat.test/hidden"}`:                 `not an http or https URL`,
		`{` + key + `, "url": "https://chat.test/hidden%zz"}`:      `not an http or https URL`,
		`{` + key + `, "url": ["https://chat.test/hidden"]}`:       `webhooks[0].url`,
		`{` + key + `, "url": "https://chat.test:99999/hidden"}`:   `its port`,
		`{` + key + `, "url": "https://ada:hidden@chat.test/x"}`:   `give the address alone`,
		`"https://chat.test/hidden"`:                               `a webhook must be an object`,
		`{"url": https://chat.test/hidden}`:                        `config.json:1`,
		`{` + key + ` "url": "https://a.test/hidden"}`:             `config.json:1`,
		`{"url" "https://a.test/hidden"}`:                          `config.json:1`,
		`{"url": "https://a.test/hidden` + "\n" + `, ` + key + `}`: `config.json:1`,
	} {
		_, err := parse(`{"webhooks": [` + entry + `]}`)
		if assert.ErrorContains(t, err, want, entry) {
			assert.NotContains(t, err.Error(), "hidden", entry)
		}
	}
}

func TestNoErrorQuotesAURLWhereverItIsWritten(t *testing.T) {
	for _, url := range []string{
		`"http://h/hidden"`, `"http://h/-hidden"`, `"http://h//hidden"`, `"http://h?=hidden"`, `"http://h/a,hidden"`,
		`"http:\/\/h\/%20hidden"`, `"http://h\u002fhidden"`, `"http://h/hidden\u0000"`,
	} {
		for _, file := range []string{
			`{"webhooks": {"name":"a" "url":URL}}`,
			`{"webhooks": {"name":"a" "url":URL /* chat */, "secretFile": "key"}}`,
			"{\"webhooks\": [{}\n\n  URL // chat\n]}",
			`{"webhooks": {URL: {}}}`,
			`{"webhooks": {URL: {"events": "job.failed"}}}`,
			`{"webhooks": [{URL: 1, URL: 2}]}`,
			`{"hooks": {URL: 1, URL: 2}}`,
			`{URL: "job.failed"}`,
			`{"webhooks": {"url": URL}}`,
			`{"webhooks": {"name": URL, "events": URL, "secretFile": URL}}`,
		} {
			file = strings.ReplaceAll(file, "URL", url)
			if _, err := parse(file); assert.Error(t, err, file) {
				assert.NotContains(t, err.Error(), "hidden", file)
			}
		}
	}
	_, err := parse(`{"webhooks": {"url": "http://h", "secretFile": "http://h/hidden"}}`)
	assert.ErrorContains(t, err, "this is a URL, not a file")
}

func TestTheAuditLogsBounds(t *testing.T) {
	for text, want := range map[string]audit.Retention{
		`{"keepFor": "30d"}`: {KeepFor: 30 * 24 * time.Hour, KeepRecords: 1_000_000},
		`{"keepRecords": 0}`: {KeepFor: 365 * 24 * time.Hour},
	} {
		file, err := parse(`{"audit": ` + text + `}`)
		require.NoError(t, err)
		assert.Equal(t, &want, file.Audit)
	}
	for text, want := range map[string]string{`{"keepFor": "6m"}`: "give months in days", `{"keepFor": 30}`: AgeFix, `{"keepRuns": 1}`: `did you mean "keepRecords"?`} {
		_, err := parse(`{"audit": ` + text + `}`)
		assert.ErrorContains(t, err, want)
	}
}
