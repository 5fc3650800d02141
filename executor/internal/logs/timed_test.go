package logs

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTimedCopySaysWhenEachLineBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var plain strings.Builder
		file, err := os.Create(filepath.Join(t.TempDir(), "timed"))
		require.NoError(t, err)
		defer file.Close()
		log := New("stdout", &plain, Limits{Head: 80, Tail: 100, Pause: time.Hour})
		log.CopyWithTimes(file)
		for _, piece := range []string{"one\n10%\r", "", "20%\n", "\nheld back"} {
			_, _ = io.WriteString(log, piece)
			time.Sleep(time.Second)
		}
		log.Finish()

		timed, err := os.ReadFile(file.Name())
		require.NoError(t, err)
		assert.Equal(t, "one\n10%\r20%\n\nheld back", plain.String())
		assert.Equal(t, "0.000000000Z one\n0.000000000Z 10%\r20%\n3.000000000Z \n3.000000000Z held back", strings.ReplaceAll(string(timed), "2000-01-01T00:00:0", ""))
	})
}
