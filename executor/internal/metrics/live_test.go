package metrics

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/scalars"
	"github.com/tfmesos/tfmesos/proto/wait"
)

func logIn(t *testing.T, dir, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, scalars.LinesFile), []byte(text), 0o600))
}

func TestOnlyWhatTheCommandLogsCounts(t *testing.T) {
	const old = `{"loss": 0, "old": 1}` + "\n" + `{"lo`
	for _, c := range []struct{ name, text, want string }{
		{"nothing", "", ""},
		{"appended to a line that was cut short", old + `{"loss": 5}`, "loss=5"},
		{"written anew", `{"loss": 5}`, "loss=5"},
		{"the same written anew", old, "loss=0 old=1"},
		{"a secret", fmt.Sprintf(`{"token": %q, %[1]q: 1}`, key), `token="[secret]" [secret]=1`},
	} {
		dir := t.TempDir()
		logIn(t, dir, old)
		require.NoError(t, os.Chtimes(filepath.Join(dir, scalars.LinesFile), time.Time{}, time.Unix(1, 0)))
		live := Follow(t.Context(), dir, mask.Text, func(text string) { t.Error(c.name, text) })
		if c.text != "" {
			logIn(t, dir, c.text)
		}
		assert.Equal(t, c.want, show(live.Finish(t.Context(), func() {})), c.name)
	}
}

func TestMetricsAreSentWhenTheyChangeAndThenEverMoreRarely(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		live, start := Follow(t.Context(), dir, mask.Text, func(text string) { t.Error(text) }), time.Now()
		var sent []string
		stop := wait.Background(t.Context(), func(ctx context.Context) {
			live.Watch(ctx, func(metrics []*pb.Metric) { sent = append(sent, fmt.Sprint(time.Since(start), " ", show(metrics))) })
		})
		time.Sleep(interval * 3 / 2)
		logIn(t, dir, `{"loss": 2}`)
		time.Sleep(20 * time.Second)
		require.NoError(t, os.RemoveAll(dir)) // as a script does that starts afresh
		require.NoError(t, os.Mkdir(dir, 0o700))
		logIn(t, dir, `{"loss": 1}`)
		time.Sleep(time.Second)
		stop()
		assert.Equal(t, []string{"2s loss=2", "4s loss=2", "8s loss=2", "16s loss=2", "22s loss=1"}, sent)
	})
}
