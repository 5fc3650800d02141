package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/diag"
	"github.com/tfmesos/tfmesos/framework/internal/doc"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func accept(t require.TestingT, file string) spec.Result {
	result, err := spec.Parse("job.json", []byte(file))
	require.NoError(t, err)
	return result
}

func parseWith(data []byte, settings spec.Settings) (spec.Result, error) {
	return spec.Submission{Name: "job.json", Data: data, Settings: settings}.Parse()
}

func refuse(t require.TestingT, file string) []spec.Problem {
	result, err := spec.Parse("job.json", []byte(file))
	var refusal *spec.Error
	require.ErrorAs(t, err, &refusal)
	require.Empty(t, result.Jobs)
	return refusal.Problems
}

// app is a valid app with more fields.
func app(fields string) string { return `{"id": "a", "cmd": "true", ` + fields + `}` }

// docker is a valid app with more fields under container.docker.
func docker(fields string) string {
	return app(`"container": {"docker": {"image": "tf", ` + fields + `}}`)
}

func parameter(key, value string) string {
	return docker(fmt.Sprintf(`"parameters": [{"key": %q, "value": %q}]`, key, value))
}

func volumes(list string) string {
	return app(`"container": {"docker": {"image": "tf"}, "volumes": [` + list + `]}`)
}

func volume(hostPath, containerPath string) string {
	return volumes(fmt.Sprintf(`{"hostPath": %q, "containerPath": %q}`, hostPath, containerPath))
}

const everyField = `{
  "id": "team/mnist",
  "args": ["python", "train.py", "--lr", 1e-3, ""],
  "cpus": 0.5, "mem": 8192, "disk": 100, "gpus": 2, "instances": 3,
  "env": {"URL": "http://example.com/#a", "GREETING": "grüß /* 你好 */"},
  "labels": {"owner": "ada"},
  "user": "1000:1000",
  "fetch": [{"uri": "https://example.com/a.tgz"},
            {"uri": "https://example.com/b", "extract": false, "executable": true, "cache": true, "destPath": "bin/b"}],
  "constraints": [["hostname", "unique"], ["rack", "LIKE", "a[0-9]+"]],
  "portDefinitions": [{"port": 6006, "name": "board", "protocol": "tcp"}, {}],
  "requirePorts": true,
  "taskKillGracePeriodSeconds": 0,
  "container": {
    "type": "DOCKER",
    "docker": {"image": "tensorflow/tensorflow:2.19.0-gpu", "forcePullImage": true,
               "parameters": [{"key": "shm-size", "value": "1g"}, {"key": "e", "value": "A=b"}]},
    "volumes": [{"hostPath": "/srv/data", "containerPath": "/data", "mode": "RO"},
                {"hostPath": "out", "containerPath": "/out", "mode": "RW"}]
  },
  "tfmesos": {"check": "off", "python": ["conda", "run", "python"], "lostRetries": 0, "checkTimeout": "2m"}
}`

func TestEveryHonouredField(t *testing.T) {
	assert.Equal(t, spec.Result{Jobs: []job.Spec{{
		ID:     "/team/mnist",
		Labels: map[string]string{"owner": "ada"},
		Roles: []job.Role{{
			Name: "worker", Instances: 3, CPUs: 0.5, Threads: 1, Mem: 8192, Disk: 100, GPUs: 2,
			Args: []string{"python", "train.py", "--lr", "1e-3", ""},
			Env:  map[string]string{"URL": "http://example.com/#a", "GREETING": "grüß /* 你好 */", "A": "b"},
			User: "1000:1000",
			Fetch: []job.Fetch{
				{URI: "https://example.com/a.tgz", Extract: true},
				{URI: "https://example.com/b", Executable: true, Cache: true, DestPath: "bin/b"},
			},
			Container: &job.Container{
				Image: "tensorflow/tensorflow:2.19.0-gpu", ForcePull: true, ShmMiB: 1024,
				Parameters: []job.Parameter{{Key: "env", Value: "A=b"}},
				Volumes: []job.Volume{
					{HostPath: "/srv/data", ContainerPath: "/data", ReadOnly: true},
					{HostPath: "out", ContainerPath: "/out"},
				},
			},
			Constraints: []job.Constraint{{Field: "hostname", Operator: job.Unique}, {Field: "rack", Operator: job.Like, Value: "a[0-9]+"}},
			Ports:       []job.Port{{Number: 6006, Name: "board"}, {}}, RequirePorts: true,
			Check: job.CheckOff, Python: []string{"conda", "run", "python"}, CheckTimeoutSeconds: 120,
		}},
	}}}, accept(t, everyField))
}

func TestDefaults(t *testing.T) {
	assert.Equal(t, spec.Result{Jobs: []job.Spec{{
		ID: "/a", LostRetries: 5,
		Roles: []job.Role{{
			Name: "worker", Instances: 1, CPUs: 1, Mem: 128, Cmd: "true", Ports: []job.Port{{Name: "default"}},
			Check: job.CheckReport, CheckTimeoutSeconds: 300, KillGraceSeconds: 10,
		}},
	}}}, accept(t, `{"id": "a", "cmd": "true"}`))
}

func TestFieldValues(t *testing.T) {
	type role = job.Role
	ports := func(r role) any { return r.Ports }
	fetch := func(r role) any { return r.Fetch }
	python := func(r role) any { return r.Python }
	timeout := func(r role) any { return r.CheckTimeoutSeconds }
	container := func(r role) any { return r.Container }
	env := func(r role) any { return r.Env }
	plain := &job.Container{Image: "tf"}

	for _, tc := range []struct {
		name, file string
		get        func(role) any
		want       any
	}{
		{"GPUs enforce the check", app(`"gpus": 1`), func(r role) any { return r.Check }, job.CheckEnforce},
		{"no instances", app(`"instances": 0`), func(r role) any { return r.Instances }, 0},
		{"env as written", app(`"env": {"A": 0.10, "B": 1E+3, "C": false, "D": null, "E": "", "F": 12345678901234567890}`), env,
			map[string]string{"A": "0.10", "B": "1E+3", "C": "false", "E": "", "F": "12345678901234567890"}},
		{"GPU variables", app(`"env": {"NV_GPU": "0", "CUDA_VISIBLE_DEVICES": "", "NVIDIA_VISIBLE_DEVICES": "all", "A": "b"}`), env,
			map[string]string{"A": "b"}},
		{"python as a string", app(`"tfmesos": {"python": " conda run  python "}`), python, []string{"conda", "run", "python"}},
		{"timeout in seconds", app(`"tfmesos": {"checkTimeout": "90"}`), timeout, 90},
		{"timeout rounds up", app(`"tfmesos": {"checkTimeout": "1m0.5s"}`), timeout, 61},
		{"uris", app(`"uris": ["http://h/a.tar.gz", "http://h/b.py"]`), fetch,
			[]job.Fetch{{URI: "http://h/a.tar.gz", Extract: true}, {URI: "http://h/b.py"}}},
		{"uris that repeat fetch", app(`"uris": ["http://h/a"], "fetch": [{"uri": "http://h/a", "cache": true}]`), fetch,
			[]job.Fetch{{URI: "http://h/a", Extract: true, Cache: true}}},
		{"no port definitions", app(`"portDefinitions": []`), ports, []job.Port(nil)},
		{"no ports", app(`"ports": []`), ports, []job.Port(nil)},
		{"ports", app(`"ports": [0, 0, "80"]`), ports, []job.Port{{}, {}, {Number: 80}}},
		{"ports that repeat definitions", app(`"ports": [80], "portDefinitions": [{"port": 80, "name": "w"}]`), ports, []job.Port{{Number: 80, Name: "w"}}},
		{"bridge without mappings", docker(`"network": "BRIDGE"`), ports, []job.Port{{Name: "default"}}},
		{"mappings beside host ports", app(`"ports": [1], "container": {"docker": {"image": "tf"}, "portMappings": [{"containerPort": 2}]}`), ports,
			[]job.Port{{Number: 1}}},
		{"mapped ports are never required", app(`"requirePorts": true, "container": {"docker": {"image": "tf"}, "portMappings": [{"containerPort": 80}]}`),
			func(r role) any { return r.RequirePorts }, false},
		{"image alone", `{"id": "a", "container": {"docker": {"image": "tf"}}}`, container, plain},
		{"MESOS with an image", app(`"container": {"type": "MESOS", "docker": {"image": "tf"}}`), container, &job.Container{Image: "tf", Mesos: true}},
		{"MESOS without one", app(`"container": {"type": "MESOS"}`), container, (*job.Container)(nil)},
		{"--gpus", parameter("gpus", "all"), container, plain},
		{"--privileged", parameter("privileged", "true"), container, plain},
		{"--runtime=nvidia", parameter("runtime", "nvidia"), container, plain},
		{"-e with a GPU variable", parameter("e", "NVIDIA_VISIBLE_DEVICES=all"), container, plain},
		{"--net=host", parameter("net", "host"), container, plain},
		{"--device", parameter("device", "/dev/nvidia0"), container,
			&job.Container{Image: "tf", Parameters: []job.Parameter{{Key: "device", Value: "/dev/nvidia0"}}}},
		{"operators", app(`"constraints": [["a", "CLUSTER"], ["a", "cluster", "x"], ["a", "UNLIKE", "\\p{L}+[[:digit:]+]\\++"],
			["a", "MAX_PER", 2.0], ["a", "GROUP_BY"], ["a", "GROUP_BY", "3"], ["@zone", "IS", 1.50]]`),
			func(r role) any { return r.Constraints }, []job.Constraint{
				{Field: "a", Operator: job.Cluster}, {Field: "a", Operator: job.Cluster, Value: "x"},
				{Field: "a", Operator: job.Unlike, Value: `\p{L}+[[:digit:]+]\++`}, {Field: "a", Operator: job.MaxPer, Value: "2"},
				{Field: "a", Operator: job.GroupBy}, {Field: "a", Operator: job.GroupBy, Value: "3"}, {Field: "@zone", Operator: job.Is, Value: "1.50"},
			}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, tc.get(accept(t, tc.file).Jobs[0].Roles[0]))
		})
	}
}

func TestShapes(t *testing.T) {
	named := func(id string) string { return fmt.Sprintf(`{"id": %q, "cmd": "true"}`, id) }
	for name, tc := range map[string]struct {
		file string
		ids  []string
	}{
		"app":        {named("/a/b.c/"), []string{"/a/b.c"}},
		"list":       {"[" + named("a") + ", null, " + named("b") + "]", []string{"/a", "/b"}},
		"app reply":  {`{"app": ` + named("a") + `}`, []string{"/a"}},
		"list reply": {`{"apps": [` + named("/x/a") + `]}`, []string{"/x/a"}},
		"root group": {`{"id": "/", "version": "2020", "pods": [], "groups": [{"id": "g", "apps": [` + named("a") + `]}]}`, []string{"/g/a"}},
		"nested group": {`{"id": "t", "apps": [` + named("a") + `], "groups": [{"id": "u", "apps": [` + named("a") + `,` + named("/t/u/b") + `]}]}`,
			[]string{"/t/a", "/t/u/a", "/t/u/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			result := accept(t, tc.file)
			var ids []string
			for _, j := range result.Jobs {
				ids = append(ids, j.ID)
			}
			assert.Equal(t, tc.ids, ids)
			assert.Empty(t, result.Warnings)
		})
	}
}

func TestAllProblemsComeAtOnceInFileOrder(t *testing.T) {
	result, err := spec.Parse("job.json", []byte(`{
  "gpus": 0.5,
  "memory": 4096, "tty": true,
  "cmd": "true", "cpus": -1, "id": "My_Job",
  "cmd": "false"
}`))
	assert.EqualError(t, err, `job.json:2: gpus: must be a whole number, not 0.5; give the number of GPUs for each task, such as 1 or 2: tasks never share a GPU
job.json:3: memory: unknown key; did you mean "mem"?
job.json:4: cpus: must be at least 0.001, not -1; give the CPU cores for each task, such as 4 or 0.5
job.json:4: id: "My_Job" is not a valid id: its parts contain only a-z, 0-9, hyphens and dots, and start and end with a letter or digit; use "my-job"
job.json:5: cmd: given twice, first on line 4; keep one of the two`)
	assert.Equal(t, []string{"job.json:3: tty: ignored; the task has no terminal, and its output goes to its logs"}, result.Warnings)
}

func TestFindingsAreCappedToTheEarliest(t *testing.T) {
	// A group's apps are read before its groups, so the earliest problem is found last.
	apps := strings.Repeat("\n"+`{"cmd": "true", "tty": true},`, 3000)
	result, err := spec.Parse("job.json", []byte(`{"groups": [{"id": "G"}], "apps": [`+apps+`]}`))
	var refusal *spec.Error
	require.ErrorAs(t, err, &refusal)
	require.Len(t, refusal.Problems, diag.MaxProblems+1)
	assert.Equal(t, "groups[0].id", refusal.Problems[0].Field)
	assert.Equal(t, "job.json: only the first 50 of 3001 problems are shown", refusal.Problems[diag.MaxProblems].String())
	require.Len(t, result.Warnings, diag.MaxWarnings+1)
	assert.Equal(t, "job.json: only the first 1000 of 3000 warnings are shown", result.Warnings[diag.MaxWarnings])
}

func TestLimits(t *testing.T) {
	small := `{"id": "a", "cmd": "true"}`
	largest := small + strings.Repeat(" ", spec.MaxFileSize-len(small))
	assert.Len(t, accept(t, largest).Jobs, 1)
	assert.Len(t, accept(t, app(`"env": {"A": "`+strings.Repeat("[,", 1000)+`"} // `+strings.Repeat("{", 1000)+"\n")).Jobs, 1,
		"brackets in text and comments are not nesting")

	var large []string
	for i := range 11 {
		large = append(large, fmt.Sprintf(`{"id": "a%d", "cmd": "true", "instances": 10000}`, i))
	}
	for want, file := range map[string]string{
		"larger than 4 MiB":        largest + " ",
		"nested more than 64 deep": strings.Repeat("[", spec.MaxFileSize),
		"more than 250000 values":  "[" + strings.Repeat("0,", doc.MaxValues) + "]",
		"110000 instances in all":  "[" + strings.Join(large, ",") + "]",
	} {
		problems := refuse(t, file)
		require.Len(t, problems, 1, want)
		assert.Contains(t, problems[0].Message, want)
	}
}

func TestControlCharactersStayText(t *testing.T) {
	_, err := spec.Parse("a\x1b[2J\n.json", []byte(`{"id": "\u001b[2J\n", "cmd": "true", "\u001b\u202e": 1}`))
	require.Error(t, err)
	assert.Contains(t, err.Error(), `"a\x1b[2J\n.json":1: id: "\x1b[2J\n" is not`)
	assert.Contains(t, err.Error(), `"a\x1b[2J\n.json":1: ["\x1b\u202e"]: unknown key`)
}

func TestAFileOfTooManyExperimentsIsRefusedWithoutMakingThem(t *testing.T) {
	const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
	for _, c := range []struct {
		jobs            int
		extension, says string
		allocations     float64
	}{
		{11, `"sweep": {"A": ` + ten + `, "B": ` + ten + `, "C": ` + ten + `, "D": ` + ten + `}`, "have 110000 instances", 50_000},
		{2000, `"array": 10000`, "at least 110000 instances", 2_000_000},
		{2000, `"array": 10000, "sweep": {"A": [1, 2]}`, "20000 experiments", 2_000_000},
	} {
		jobs := make([]string, c.jobs)
		for i := range jobs {
			jobs[i] = fmt.Sprintf(`{"id": "a%d", "cmd": "true", "tfmesos": {%s}}`, i, c.extension)
		}
		made := testing.AllocsPerRun(1, func() {
			assert.Contains(t, refuse(t, "["+strings.Join(jobs, ",")+"]")[0].Message, c.says)
		})
		assert.Less(t, made, c.allocations, "an allocation for each experiment is far more: %s", c.extension)
	}
}
