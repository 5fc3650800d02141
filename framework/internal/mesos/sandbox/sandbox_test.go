package sandbox

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/mesos/transport"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
)

// sandboxWith serves one file as an agent does, a page at a time. With each request it becomes the next of its versions.
func sandboxWith(t *testing.T, versions ...string) msg.Sandbox {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := versions[min(int(requests.Add(1)), len(versions))-1]
		body, _ := io.ReadAll(r.Body)
		var call agent.Call
		assert.NoError(t, call.Unmarshal(body))
		assert.Equal(t, "/frameworks/f/executors/e/runs/latest/stderr", call.ReadFile.Path)
		rest := file[min(len(file), int(call.ReadFile.Offset)):]
		data := rest[:min(len(rest), int(call.ReadFile.GetLength()), pageSize)]
		reply, _ := (&agent.Response{ReadFile: &agent.Response_ReadFile{Size_: uint64(len(file)), Data: []byte(data)}}).Marshal()
		w.Header().Set("Content-Type", "application/x-protobuf")
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		_, _ = w.Write(reply)
	}))
	t.Cleanup(server.Close)
	return msg.Sandbox{AgentURL: server.URL, FrameworkID: "f", ExecutorID: "e"}
}

func TestLogsLeaveOutMesossPreambleAndTailByLine(t *testing.T) {
	const mesosLine = "I20260102 03:04:05.000006  77 fetcher.cpp:563] Fetched\n"
	long := strings.Repeat("x", 2*pageSize) + "\n"
	c := Reader{transport.NewClient("", "", nil)}
	for _, test := range []struct {
		file string
		tail int // negative for the whole log
		want string
	}{
		{mesosLine + mesosLine + "a\xff\n" + mesosLine + long, -1, "a\xff\n" + mesosLine + long},
		{mesosLine + "a\nb\n", 0, ""},
		{mesosLine + "a\nb\n", 1, "b\n"},
		{mesosLine + "a\nb\n", 3, "a\nb\n"},
		{"a\n\nb", 2, "\nb"},
		{"a\n" + long + "b\n", 2, long + "b\n"},
		{"", 1, ""},
	} {
		sandbox, offset := sandboxWith(t, test.file), int64(0)
		var err error
		if test.tail >= 0 {
			offset, err = c.TailOffset(t.Context(), sandbox, "stderr", test.tail)
			require.NoError(t, err)
		}
		data, next, err := c.ReadLog(t.Context(), sandbox, "stderr", offset, 1<<20)
		require.NoError(t, err)
		assert.Equal(t, test.want, string(data))
		assert.EqualValues(t, len(test.file), next)
	}
}

func TestALogIsReadOnceItsEndHasArrived(t *testing.T) {
	const mesosLine = "I20260102 03:04:05.000006  77 fetcher.cpp:563] Fetched\n"
	sandbox := sandboxWith(t, mesosLine, mesosLine+"a\n", mesosLine+"a\n", mesosLine+"a\nb\n")
	sandbox.Expected.Stderr = 4
	data, _, err := Reader{transport.NewClient("", "", nil)}.ReadLog(t.Context(), sandbox, "stderr", 0, 1<<20)
	require.NoError(t, err)
	assert.Equal(t, "a\nb\n", string(data))
}

func TestATailReachesBackAsFarAsItsLines(t *testing.T) {
	line := strings.Repeat("x", 99) + "\n"
	sandbox := sandboxWith(t, strings.Repeat(line, 800_001))
	offset, err := Reader{transport.NewClient("", "", nil)}.TailOffset(t.Context(), sandbox, "stderr", 800_000)
	require.NoError(t, err)
	assert.EqualValues(t, len(line), offset)
}
