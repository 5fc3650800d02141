package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// unitSetting returns a setting of one of the package's units, as systemd reads it.
func unitSetting(t *testing.T, unit, name string) string {
	text := strings.NewReplacer("\\\n", " ", "$$", "$").Replace(read(t, "../packaging", unit))
	match := regexp.MustCompile(`(?m)^` + name + `=(.*)$`).FindStringSubmatch(text)
	require.NotNil(t, match, "%s has no %s", unit, name)
	return match[1]
}

func TestTheUnitsOutliveATaskAndLoadWhatCUDACannot(t *testing.T) {
	assert.Equal(t, "mixed", unitSetting(t, "tfmesos.service", "KillMode"))
	assert.Regexp(t, `^-\+/`, unitSetting(t, "tfmesos.service", "ExecStartPre"), "it runs as root, and may fail")
	for _, unit := range []string{"tfmesos.service", "tfmesos-agent.service"} {
		assert.Equal(t, "continue", unitSetting(t, unit, "OOMPolicy"))

		dir := t.TempDir()
		prepare := func() string {
			cmd := exec.Command("sh", "-c", strings.TrimLeft(unitSetting(t, unit, "ExecStartPre"), "-+"))
			cmd.Env = []string{"PATH=" + dir}
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, string(out))
			return string(out)
		}
		assert.Empty(t, prepare(), "a host with no driver needs nothing")
		require.NoError(t, os.WriteFile(dir+"/nvidia-modprobe", []byte("#!/bin/sh\necho \"$*\"\n"), 0o755))
		assert.Contains(t, prepare(), "-u -c 0\n")
	}
}
