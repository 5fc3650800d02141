package discovery

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/fixture"
)

func TestCDIIsChosenOnlyIfDockerHasTheDevices(t *testing.T) {
	spec := func(version, more string) string {
		return "cdiVersion: " + version + "\nkind: nvidia.com/gpu\ndevices:\n- name: GPU-a\n  containerEdits:\n    deviceNodes: [{path: /dev/nvidia0}]\n" + more
	}
	const (
		groups = "    additionalGids: [44]\n"
		listed = `, "DiscoveredDevices": [{"Source": "cdi", "ID": "nvidia.com/gpu=GPU-a"}]`
		asJSON = "{\n\t\"cdiVersion\": \"0.5.0\",\n\t\"kind\": \"nvidia.com/gpu\",\n\t\"devices\": [{\"name\": \"GPU-a\"}]\n}"
	)
	sound := spec("0.5.0", "")
	type files = map[string]string
	for name, c := range map[string]struct {
		files                files
		docker, api, listing string
		problem              string
	}{
		"sound":                    {files{"etc/a.json": asJSON}, "27.5.1", "1.47", "", ""},
		"in two folders":           {files{"etc/a.yaml": sound, "run/a.yaml": sound}, "27.5.1", "1.47", "", ""},
		"in two files":             {files{"etc/a.yaml": sound, "etc/a.json": asJSON}, "27.5.1", "1.47", "", "a.yaml define it; remove"},
		"twice in one file":        {files{"etc/a.yaml": spec("0.5.0", "- name: GPU-a\n")}, "27.5.1", "1.47", "", "defines GPU-a twice"},
		"unknown field":            {files{"etc/a.yaml": spec("0.5.0", "    colour: red\n")}, "27.5.1", "1.47", "", "line 7: field colour not found)"},
		"flawed beside sound":      {files{"etc/a.yaml": sound, "etc/b.yaml": spec("0.5.0", "colour: red\n")}, "27.5.1", "1.47", "", ""},
		"field of a later format":  {files{"etc/a.yaml": spec("0.5.0", groups)}, "27.5.1", "1.47", "", "wrong cdiVersion"},
		"format too new":           {files{"etc/a.yaml": spec("0.7.0", groups)}, "26.0.2", "1.45", "", "too new for Docker 26.0.2"},
		"format known":             {files{"etc/a.yaml": spec("0.7.0", groups)}, "26.1.0", "1.45", "", ""},
		"listed":                   {files{"etc/a.yaml": spec("9.0.0", "colour: red\n")}, "40.0.0", "1.70", listed, ""},
		"listed from another file": {nil, "29.0.0", "1.52", listed, ""},
		"not listed":               {files{"etc/a.yaml": sound}, "29.0.0", "1.52", "", "`docker info` says why"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
			fixture.WriteFile(t, m.path("bin/nvidia-container-runtime-hook"), "")
			for file, text := range c.files {
				fixture.WriteFile(t, m.path(file), text)
			}
			m.env["DOCKER_HOST"] = fixture.Engine(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Api-Version", c.api)
				fmt.Fprintf(w, `{"ServerVersion": %q, "CDISpecDirs": [%q, %q]%s}`, c.docker, m.path("etc"), m.path("run"), c.listing)
			})
			found := m.discover(t.Context(), Request{}).Docker
			if c.problem == "" {
				assert.Equal(t, []string{"cdi", "gpus"}, found.GpuRuntimes)
				assert.Empty(t, found.CdiProblem)
			} else {
				assert.Equal(t, []string{"gpus"}, found.GpuRuntimes)
				assert.Contains(t, found.CdiProblem, c.problem)
			}
		})
	}
}

func TestDiscoveryLoadsTheModuleThatCUDANeeds(t *testing.T) {
	m := newMachine(t)
	node := m.path("/dev/nvidia-uvm")
	fixture.WriteFile(t, m.path("bin/nvidia-modprobe"), "#!/bin/sh\necho \"$*\" >>"+node+"\n")
	m.realGPUs(t.Context())
	assert.NoFileExists(t, node, "there is no driver")

	m.addGPU(t, "0000:04:00.0", "GPU-a", 0)
	m.realGPUs(t.Context())
	m.realGPUs(t.Context())
	calls, err := os.ReadFile(node)
	require.NoError(t, err)
	assert.Equal(t, "-u -c 0\n", string(calls))
}
