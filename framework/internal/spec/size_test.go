package spec_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

// many joins n copies of a format, in which %d is the copy's number.
func many(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "%d", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func manyApps(n int, fields string) string {
	apps := make([]string, n)
	for i := range apps {
		apps[i] = fmt.Sprintf(`{"id": "a%d", "cmd": "true", %s}`, i, fields)
	}
	return "[" + strings.Join(apps, ",") + "]"
}

func TestLimitsCountAJobAsItIsWrittenOut(t *testing.T) {
	roles, long := `"tfmesos": {"roles": {`+many(32, `"r%d": {}`)+`}}`, strings.Repeat("x", 100_000)
	var volumes []job.Volume
	for i := range 1000 {
		volumes = append(volumes, job.Volume{HostPath: "/a", ContainerPath: fmt.Sprint("/v", i)})
	}
	for name, tc := range map[string]struct {
		spec.Submission
		file, says string
	}{
		"variables in each role": {file: manyApps(10, `"env": {`+many(20_000, `"V%d": 1`)+`}, `+roles), says: "grow by more than 500000 values"},
		"bytes in each role":     {file: manyApps(4, `"env": {`+many(9, `"V%d": "`+long+`"`)+`}, `+roles), says: "grow by more than 16 MiB"},
		"--set in each job": {Submission: spec.Submission{Flags: sweep.Flags{Set: []string{"A=" + long}}},
			file: manyApps(1000, `"cpus": 1`), says: "grow by more than 16 MiB"},
		"settings in each job": {Submission: spec.Submission{Settings: spec.Settings{Volumes: volumes}},
			file: manyApps(1000, `"cpus": 1`), says: "grow by more than 500000 values"},
		"parameters of several sweeps": {file: manyApps(5, `"tfmesos": {"array": 10000, "sweep": {`+many(100, `"P%d": 1`)+`}}`), says: "come to more than 2010000 values"},
		"defaults in each experiment": {file: `{"id": "a", "args": ["t", "{B}"], "tfmesos": {"array": 5000, "sweep": [{"A": 1}, {"B": 1}], "parameters": {"B": "` + long + `"}}}`,
			says: "come to more than 64 MiB"},
		"constraints": {file: app(`"constraints": [` + many(1001, `["a", "IS", "%d"]`) + `]`), says: "may have 1000"},
		"models":      {file: extended(`"gpuModel": "` + many(101, "A%d") + `"`), says: "may name 100"},
		"nodes": {file: `{"nodeProperties": {"numNodes": 30, "nodeRangeProperties": [{"targetNodes": "0:", "container": {"image": "tf", "memory": 1, "command": [` +
			many(9, `"`+long+`"`) + `]}}, ` + many(9, `{"targetNodes": "%d", "container": {"memory": 2}}`) + `]}}`, says: "or 4 MiB"},
		"dependencies": {file: app(`"dependencies": [` + many(2000, `"/d%d"`) + `]`), says: "has 2000 dependencies, and may have 1000"},
	} {
		t.Run(name, func(t *testing.T) {
			tc.Data = []byte(tc.file)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := tc.Parse()
			runtime.ReadMemStats(&after)
			var refusal *spec.Error
			require.ErrorAs(t, err, &refusal)
			require.Len(t, refusal.Problems, 1)
			assert.Contains(t, refusal.Problems[0].Message, tc.says)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(300<<20), "written out, it takes gigabytes")
		})
	}
}

func TestWhatLinuxWouldNotStartIsRefused(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	refusedOnce(t, []mistake{
		{app(`"env": {` + many(21, `"V%d": "`+long+`"`) + `}`), "", "and Linux passes a program 2048 KiB"},
		{app(`"env": {` + many(120_000, `"V%d": 10`) + `}`), "", "and Linux passes a program 2048 KiB"},
		{`{"id": "a", "args": [` + many(21, `"`+long+`"`) + `]}`, "", "and Linux passes a program 2048 KiB"},
		{extended(`"sweep": {` + many(21, `"V%d": "`+long+`"`) + `}`), "", "and Linux passes a program 2048 KiB"},
		{app(`"env": {` + many(3, `"V%d": "`+long+`"`) + `}, "container": {"docker": {"image": "tf"}}, "tfmesos": {"ulimits": {"stack": 1048576}}`),
			"", "and Linux passes a program 256 KiB"},
		{`{"id": "a", "args": ["{A}{A}"], "tfmesos": {"sweep": {"A": ["a", "` + long + `"]}}}`, "", "an item of args would have 200000 bytes"},
		{`{"id": "a", "cmd": "{worker_hosts} {worker_hosts}", "tfmesos": {"roles": {"worker": {"instances": 4000}}}}`, "", "cmd would have"},
		{app(`"labels": {` + many(20_000, `"label%d": 1`) + `}`), "", `the variable "MARATHON_APP_LABELS" would have`},
		{extended(`"roles": {"worker": {"instances": 10000}}`), "tfmesos.roles", "TF_CONFIG"},
		{parameter("env", "A="+long+long), "container.docker.parameters[0]", "in one piece"},
		{app(`"healthChecks": [{"command": {"value": "` + long + long + `"}}]`), "healthChecks[0].command.value", "in one piece"},
	})
	assert.Empty(t, accept(t, app(`"env": {`+many(20, `"V%d": "`+long+`"`)+`}`)).Warnings)
}
