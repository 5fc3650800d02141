package logs

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPastItsHeadALogHasExcerptsAndItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var file strings.Builder
		log := New("stdout", &file, Limits{Head: 6, Excerpt: 6, Tail: 10, Pause: time.Second})
		_, _ = io.WriteString(log, "one\ntwo\n")
		assert.Equal(t, "one\ntw", file.String())
		_, _ = io.WriteString(log, "three\nfour\n")
		time.Sleep(2 * time.Second)
		_, _ = io.WriteString(log, "five\n")
		time.Sleep(2 * time.Second)
		_, _ = io.WriteString(log, "six\nseven\neight\nend")

		written, warnings := log.Finish()
		const gap = "tfmesos: %d bytes of stdout were dropped here, since the log is past its limit of 0 MiB\n"
		assert.Equal(t, fmt.Sprintf("one\ntw\n"+gap+"four\nfive\n"+gap+"eight\nend", 8, 10), file.String())
		assert.EqualValues(t, file.Len(), written)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], "18 bytes of it were dropped")
	})
}

func TestALogThatFitsItsTailLosesNothing(t *testing.T) {
	var file strings.Builder
	log := New("stdout", &file, Limits{Head: 6, Excerpt: 6, Tail: 10, Pause: time.Hour})
	_, _ = io.WriteString(log, "one\ntwo\nthree\n")
	_, warnings := log.Finish()
	assert.Equal(t, "one\ntwo\nthree\n", file.String())
	assert.Empty(t, warnings)
}

func TestAYearOfOutputTakesFewExcerpts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := New("stdout", io.Discard, Limits{Excerpt: 1, Tail: 1, Pause: Default.Pause})
		excerpts := 0
		for start := time.Now(); time.Since(start) < 365*24*time.Hour; excerpts++ {
			_, _ = io.WriteString(log, "x")
			time.Sleep(max(Default.Pause, time.Since(start)/slowdown))
			synctest.Wait()
			require.EqualValues(t, excerpts+1, log.written)
		}
		assert.Less(t, excerpts*Default.Excerpt, 75<<20)
	})
}

func TestAFullDiskIsCounted(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	log := New("stderr", full, Default)
	_, err = io.WriteString(log, "lost\n")
	require.NoError(t, err)
	_, warnings := log.Finish()
	require.Len(t, warnings, 1)
	assert.Regexp(t, "^5 bytes of the task's stderr .*no space left", warnings[0])
}
