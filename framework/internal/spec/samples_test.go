package spec_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// sampleDir holds files that other projects have published. It lies beside the repository, and most checkouts lack it.
const sampleDir = "../../../../shared/data"

// fairRefusals are for what tfmesos cannot run, what Marathon itself refuses, and the misspelt keys that it overlooks.
var fairRefusals = []string{"persistent volumes", "external volumes", "together with cmd", "--pid cannot", "--name cannot", "declares no secret", "unknown key"}

// eachSample checks own, and then the published files of a kind.
func eachSample(t *testing.T, kind, own string, check func(t *testing.T, data []byte, jobs []job.Spec)) {
	check(t, []byte(own), accept(t, own).Jobs)
	files, _ := filepath.Glob(filepath.Join(sampleDir, kind, "*.json"))
	refused := 0
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			checkOutcome(t, data)
			if result, err := spec.Parse(file, data); err == nil {
				check(t, data, result.Jobs)
				return
			}
			refused++
			for _, p := range refuse(t, string(data)) {
				assert.True(t, slices.ContainsFunc(fairRefusals, func(fair string) bool { return strings.Contains(p.Message, fair) }), p)
			}
		})
	}
	t.Logf("%s: %d read, %d refused", kind, len(files)-refused, refused)
}

// sampleApp is a second, naive reader.
type sampleApp struct {
	Apps, Groups    []sampleApp
	Cmd             string
	Args            []string
	CPUs, Mem, Disk *float64
	GPUs            int
	Instances       *int
	Ports           []int
	PortDefinitions []struct{ Port int }
	Container       struct {
		PortMappings []sampleMapping
		Docker       struct {
			Image        string
			PortMappings []sampleMapping
		}
	}
}

type sampleMapping struct{ ContainerPort, HostPort int }

func (a sampleApp) all() []sampleApp {
	if a.Apps == nil && a.Groups == nil {
		return []sampleApp{a}
	}
	var apps []sampleApp
	for _, member := range slices.Concat(a.Apps, a.Groups) {
		apps = append(apps, member.all()...)
	}
	return apps
}

func mappingsOf(role job.Role) (mappings []sampleMapping) {
	wanted := make([]int, len(role.Ports))
	for i, port := range role.Ports {
		wanted[i] = port.Number
	}
	for _, endpoint := range role.Endpoints(wanted) {
		mappings = append(mappings, sampleMapping{endpoint.ContainerPort, endpoint.HostPort})
	}
	return mappings
}

func TestMarathonSamples(t *testing.T) {
	own := docker(`"network": "BRIDGE", "portMappings": [{"containerPort": 80, "hostPort": 31080}]`)
	eachSample(t, "marathon", own, func(t *testing.T, data []byte, jobs []job.Spec) {
		var file sampleApp
		require.NoError(t, json.Unmarshal(data, &file))
		require.Len(t, jobs, len(file.all()))
		for i, want := range file.all() {
			role := jobs[i].Roles[0]
			assert.Equal(t,
				[]any{*cmp.Or(want.CPUs, new(1.0)), *cmp.Or(want.Mem, new(128.0)), *cmp.Or(want.Disk, new(0.0)), want.GPUs, *cmp.Or(want.Instances, new(1))},
				[]any{role.CPUs, role.Mem, role.Disk, role.GPUs, role.Instances})
			assert.Equal(t, []any{want.Container.Docker.Image, want.Cmd, append([]string{}, want.Args...)}, []any{role.Image(), role.Cmd, append([]string{}, role.Args...)})

			mappings := want.Container.PortMappings
			if len(mappings) == 0 {
				mappings = want.Container.Docker.PortMappings
			}
			if len(mappings) > 0 {
				require.NotNil(t, role.Network)
				assert.Equal(t, mappings, mappingsOf(role))
				continue
			}
			for _, definition := range want.PortDefinitions[min(len(want.Ports), len(want.PortDefinitions)):] {
				want.Ports = append(want.Ports, definition.Port)
			}
			if len(want.Ports) > 0 && role.Network == nil {
				assert.True(t, slices.EqualFunc(want.Ports, role.Ports, func(n int, port job.Port) bool { return n == port.Number }), "%v", role.Ports)
			}
		}
	})
}

func TestAWSSamples(t *testing.T) {
	type size struct {
		cpus, mem   float64
		gpus, words int
		mappings    []sampleMapping
	}
	want := map[string]size{
		"/train-resnet":             {0.25, 4096, 2, 3, nil},
		"/raster-vision-gpu":        {4, 40000, 1, 5, nil},
		"/raster-vision-experiment": {4, 40000, 1, 5, nil},
		"/raster-vision-cpu":        {1, 3500, 0, 5, nil},
		"/gpujobdefinition":         {4, 16000, 1, 2, nil},
		"/esmfold2-gpu-jobdef":      {8, 30000, 1, 12, nil},
		"/nginx":                    {0.25, 256, 0, 0, []sampleMapping{{80, 0}}},
		"/gunicorn":                 {0.5, 1024, 0, 0, []sampleMapping{{5000, 0}}},
	}
	eachSample(t, "aws", fullBatch, func(t *testing.T, data []byte, jobs []job.Spec) {
		role := jobs[0].Roles[0]
		if expected, known := want[jobs[0].ID]; known {
			assert.Equal(t, expected, size{role.CPUs, role.Mem, role.GPUs, len(role.Args), mappingsOf(role)})
		}
		for _, word := range append([]string{role.Image()}, role.Args...) {
			assert.Contains(t, string(data), toJSON(t, word))
			assert.NotContains(t, word, "Ref::")
		}
	})
}
