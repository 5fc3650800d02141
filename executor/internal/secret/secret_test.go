package secret

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	pb "github.com/tfmesos/tfmesos/proto"
)

func maskOf(values ...string) Mask {
	var secrets []*pb.Secret
	for _, value := range values {
		secrets = append(secrets, &pb.Secret{Value: []byte(value)})
	}
	return NewMask(secrets)
}

func TestMask(t *testing.T) {
	mask := maskOf("hunter2\n", "hunter22", "on", "{\n  \"key\": \"0123456789abcdef\"\n}")
	for text, want := range map[string]string{
		"hunhunter2 hunter22 hunter":                "hun[secret] [secret] hunter",
		"{\r\n  \"key\": \"0123456789abcdef\"\r\n}": "[secret]",
		"on and on {":                        "on and on {",
		`> "key": "0123456789abcdef"` + "\n": "> [secret]\n",
	} {
		assert.Equal(t, want, mask.Text(text))
	}

	var log bytes.Buffer
	_, err := mask.Writer(&log).Write([]byte("epoch 1\r"))
	require.NoError(t, err)
	assert.Equal(t, "epoch 1\r", log.String(), "what cannot start a secret is not kept back")
}

func TestAReportKeepsItsCodes(t *testing.T) {
	report := func(text string) *pb.Report {
		return &pb.Report{
			Outcome: &pb.Outcome{Cause: "killed", Reason: text, StderrTail: text}, Listing: &pb.Listing{Note: text},
			Health: &pb.Health{Reason: text},
		}
	}
	got := report("key=killed")
	maskOf("killed").Report(got)
	assert.True(t, proto.Equal(report("key=[secret]"), got), got.String())
}

func TestAFileIsOnNoDiskAndEndsWithTheTask(t *testing.T) {
	sandbox, env := t.TempDir(), map[string]string{}
	files, err := Give([]*pb.Secret{{Variable: "A", Value: []byte("a")}, {Path: "keys/b", Value: []byte("b\x00\n")}}, env, sandbox)
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"A": "a"}, env)
	path := filepath.Join(sandbox, "keys/b")
	for range 2 {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, "b\x00\n", string(data))
	}
	require.Error(t, os.WriteFile(path, []byte("other"), 0))
	_, err = os.OpenInRoot(sandbox, "keys/b")
	require.Error(t, err, "an agent serves only what is in the sandbox")

	_, err = Give([]*pb.Secret{{Path: path}}, env, sandbox)
	require.ErrorIs(t, err, os.ErrExist)
	files.Close()
	assert.NoFileExists(t, path)
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2", "a hunhunter2hunter2 hun", uint8(3))
	f.Add("aaab", "aaaaab", uint8(0))
	f.Fuzz(func(t *testing.T, value, text string, size uint8) {
		mask := maskOf(value)
		written := func(size int) string {
			var out strings.Builder
			w := mask.Writer(&out)
			for piece := range slices.Chunk([]byte(text), size) {
				_, _ = w.Write(piece)
			}
			require.NoError(t, w.Flush())
			return out.String()
		}
		whole := written(len(text) + 1)
		require.Equal(t, whole, written(int(size)+1), "it does not matter how a program divides its writes")
		if len(mask) == 1 {
			require.Equal(t, strings.ReplaceAll(text, string(mask[0]), standIn), whole)
		}
	})
}
