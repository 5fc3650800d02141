package gpu

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleDir holds outputs published by owners of real GPUs. It lies beside the
// repository, and most checkouts lack it.
const sampleDir = "../../../../shared/data/gpu-output"

// eachSample checks own, and then each real output whose name matches pattern.
func eachSample(t *testing.T, pattern, own string, check func(t *testing.T, text string)) {
	t.Run("own", func(t *testing.T) { check(t, own) })
	if _, err := os.Stat(sampleDir); err != nil {
		return
	}
	files, err := filepath.Glob(filepath.Join(sampleDir, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		t.Run(filepath.Base(file), func(t *testing.T) { check(t, string(text)) })
	}
}

func findAll(pattern, text string) []string {
	return regexp.MustCompile(pattern).FindAllString(text, -1)
}

func TestTruncatedInventorySamples(t *testing.T) {
	eachSample(t, "plugin-mesos-cli-TRUNCATED*", "--attributes=gpus:"+pluginBlob[:len(pluginBlob)-20], func(t *testing.T, text string) {
		flag := strings.TrimPrefix(strings.TrimSpace(text), "--attributes=")
		h := agent(flag)
		assert.Regexp(t, "cut short.*whole output of nvidia-docker's /mesos/cli", h.Problem)
		assert.Empty(t, h.Devices)

		// What there is of it shows that the encoding and the field names are right.
		start, _ := inflate(strings.TrimPrefix(flag, "gpus:"))
		assert.Regexp(t, `^{"Version":{"Driver":"[\d.]+".*"Devices":\[\s*{"UUID":"GPU-[^"]+","Path":"/dev/nvidia\d+","Model":`, string(start))
	})
}

// The devices runtime gives what the plugin's /docker/cli gives, but for
// nvidia-uvm-tools, which a host may lack.
func TestDockerCLISamples(t *testing.T) {
	const own = "--volume-driver=nvidia-docker --volume=nvidia_driver_384.81:/usr/local/nvidia:ro " +
		"--device=/dev/nvidiactl --device=/dev/nvidia-uvm --device=/dev/nvidia3"
	eachSample(t, "plugin-docker-cli*", own, func(t *testing.T, text string) {
		h := Host{Runtime: RuntimeDevices, Driver: findAll(`\d+\.\d+`, text)[0]}
		for _, node := range findAll(`/dev/nvidia\d+`, text) {
			h.Devices = append(h.Devices, Device{ID: "GPU-a", Path: node})
		}
		want := strings.Fields(strings.Replace(text, "--device=/dev/nvidia-uvm-tools", "", 1))
		assert.Equal(t, want, flags(h.Access(h.Devices, true)))
	})
}
