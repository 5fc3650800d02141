package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func TestAFetchMayReplaceNoOtherFile(t *testing.T) {
	to := func(dest string) string { return `{"uri": "http://h/f", "destPath": "` + dest + `"}` }
	for list, says := range map[string]string{
		`"http://h/a/data.txt", "http://h/b/data.txt"`:     `"data.txt" collides`,
		`"http://h/data.txt?v=1", "http://h/data.txt?v=2"`: `"data.txt" collides`,
		`"http://h/data.txt", "http://h/data.txt.gz"`:      `"data.txt" collides`,
		`"http://h/a%20b", ` + to("./x/../a b"):            `"a b" collides`,
		`"http://h/data", ` + to("data/x"):                 `"data/x" collides`,
		to("data/x/y") + `, "/srv/data"`:                   `"data" collides`,
		to("stdout"):                                       "the task's log",
		to("./stderr/x"):                                   "the task's log",
		to("stdout.1"):                                     "the task's log",
		to("upload"):                                       "file of tfmesos's",
		to("tfmesos-devices.json"):                         "file of tfmesos's",
		`"http://h/tfmesos-executor"`:                      "file of tfmesos's",
		`"http://h/stderr.gz"`:                             "the task's log",
		to("data/"):                                        "is a folder",
		`"http://h/?id=1"`:                                 "does not end in a file's name",
		`"http://h/a%0Ab"`:                                 "does not end in a file's name",
		`"/srv/it's"`:                                      "single quote",
	} {
		problems := refuse(t, app(`"fetch": [`+list+`]`))
		if assert.Len(t, problems, 1, list) {
			assert.Contains(t, problems[0].Message, says)
		}
	}
	assert.Equal(t, "uris[1]", refuse(t, app(`"uris": ["http://h/a/x", "http://h/b/x"]`))[0].Field)

	for list, warns := range map[string]string{
		`"http://h/a", "http://h/a", ` + to("upload/a") + ", " + to("logs/stdout") + ", " + to("stdout.txt"): "",
		`{"uri": "http://h/a.tgz", "destPath": "code"}`:                                                      "not unpacked",
		`{"uri": "http://h/a.csv.gz", "cache": true}`:                                                        `"cache" has no effect`,
	} {
		result, err := spec.Parse("job.json", []byte(app(`"fetch": [`+list+`]`)))
		require.NoError(t, err)
		if warns == "" {
			assert.Empty(t, result.Warnings)
		} else if assert.Len(t, result.Warnings, 1) {
			assert.Contains(t, result.Warnings[0], warns)
		}
	}
}

func TestASignedArchiveUnderUrisIsUnpacked(t *testing.T) {
	result, err := spec.Parse("job.json", []byte(app(`"uris": ["http://h/corpus.tar.gz?sig=abc&expires=99"]`)))
	require.NoError(t, err)
	assert.True(t, result.Jobs[0].Roles[0].Fetch[0].Extract)
}
