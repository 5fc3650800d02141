package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// extended is a valid app with fields under tfmesos.
func extended(fields string) string { return app(`"tfmesos": {` + fields + `}`) }

func TestARoleInheritsWhatItDoesNotOverride(t *testing.T) {
	result := accept(t, `{"id": "a", "cmd": "train", "cpus": 2, "mem": 8192, "gpus": 2, "env": {"A": 1, "B": 2},
		"uris": ["code.tgz"], "constraints": [["rack", "CLUSTER"]], "ports": [],
		"container": {"docker": {"image": "tf:gpu", "forcePullImage": true}, "volumes": [{"hostPath": "/d", "containerPath": "/d"}]},
		"tfmesos": {"python": "py", "ulimits": {"core": 0}, "success": "all-workers", "roles": {
			"worker": {"instances": 3},
			"unused": {"instances": 0},
			"ps": {"args": ["serve"], "mem": 1024, "env": {"B": 3}, "fetch": ["other"], "constraints": [], "ports": [0],
			       "container": {"docker": {"image": "tf"}}, "python": "py3", "ulimits": {"nofile": 9}},
			"chief": {}}}}`)
	assert.Empty(t, result.Warnings)
	got := result.Jobs[0]
	assert.True(t, got.Gang)
	assert.Equal(t, job.AllWorkers, got.Deciders)

	volumes, ports := []job.Volume{{HostPath: "/d", ContainerPath: "/d"}}, []job.Port{{Name: job.PeerPort}, {Name: job.TorchPort}}
	worker := job.Role{
		Name: "worker", Instances: 3, CPUs: 2, Threads: 2, Mem: 8192, GPUs: 2, Cmd: "train", Env: map[string]string{"A": "1", "B": "2"},
		Fetch: []job.Fetch{{URI: "code.tgz", Extract: true}}, Constraints: []job.Constraint{{Field: "rack", Operator: job.Cluster}}, Ports: ports,
		Container: &job.Container{Image: "tf:gpu", ForcePull: true, Volumes: volumes, ShmMiB: 4096, Ulimits: []job.Ulimit{{Name: "core"}}},
		Check:     job.CheckEnforce, Python: []string{"py"}, CheckTimeoutSeconds: 300, KillGraceSeconds: 10,
	}
	ps := job.Role{
		Name: "ps", Instances: 1, CPUs: 2, Threads: 2, Mem: 1024, Args: []string{"serve"}, Env: map[string]string{"A": "1", "B": "3"},
		Fetch: []job.Fetch{{URI: "other", Extract: true}}, Ports: append([]job.Port{{}}, ports...),
		Container: &job.Container{Image: "tf", ForcePull: true, Volumes: volumes, Ulimits: []job.Ulimit{{Name: "core"}, {Name: "nofile", Soft: 9, Hard: 9}}},
		Check:     job.CheckReport, Python: []string{"py3"}, CheckTimeoutSeconds: 300, KillGraceSeconds: 10,
	}
	chief := worker
	chief.Name, chief.Instances = "chief", 1
	assert.Equal(t, []job.Role{worker, ps, chief}, got.Roles)
}

func TestSettingsReachEveryRoleAndAPSMayAskForAGPU(t *testing.T) {
	result, err := parseWith([]byte(`{"id": "a", "mem": 1024, "tfmesos": {"roles": {
		"ps": {"cmd": "a", "gpus": 1}, "evaluator": {"cmd": "b", "container": {"docker": {"image": "own"}}}}}}`),
		spec.Settings{Image: "given", Volumes: []job.Volume{{HostPath: "/d", ContainerPath: "/d"}}})
	require.NoError(t, err)
	roles := result.Jobs[0].Roles
	require.Len(t, roles, 2)
	assert.Equal(t, 1, roles[0].GPUs)
	for _, role := range roles {
		assert.Equal(t, "given", role.Image())
		assert.Len(t, role.Container.Volumes, 1)
	}
}

func TestAnInheritedMistakeIsReportedOnceWhereItWasWritten(t *testing.T) {
	problems := refuse(t, `{"id": "a", "cmd": "true",
		"cpus": "many",
		"env": {"A": []},
		"tfmesos": {"roles": {"chief": {"env": {"B": 1}},
			"worker": {"env": {"C": {}}}}}}`)
	require.Len(t, problems, 3)
	for i, want := range []string{"job.json:2: cpus: ", "job.json:3: env.A: ", "job.json:5: tfmesos.roles.worker.env.C: "} {
		assert.Contains(t, problems[i].String(), want)
	}
}

func TestIdleTimeoutIsForJobsWithGPUs(t *testing.T) {
	result := accept(t, app(`"gpus": 1, "mem": 4096, "tfmesos": {"idleTimeout": "30m"}`))
	assert.Empty(t, result.Warnings)
	assert.Equal(t, 1800, result.Jobs[0].IdleTimeoutSeconds)
	assert.Contains(t, accept(t, extended(`"idleTimeout": 60`)).Warnings[0], "tfmesos.idleTimeout: ignored")
}

func TestRestarts(t *testing.T) {
	usual := job.Backoff{Seconds: 1, Factor: 1.15, MaxSeconds: 300}
	for file, want := range map[string]job.Spec{
		extended(`"timeout": "2h", "retries": 0`):       {TimeoutSeconds: 7200},
		extended(`"restart": "On-Failure"`):             {Restart: job.RestartOnFailure, Retries: 3, Backoff: usual},
		extended(`"retries": 7, "timeout": 90`):         {Restart: job.RestartOnFailure, Retries: 7, Backoff: usual, TimeoutSeconds: 90},
		extended(`"retries": "unlimited"`):              {Restart: job.RestartOnFailure, Retries: job.Unlimited, Backoff: usual},
		extended(`"restart": "always"`):                 {Restart: job.RestartAlways, Retries: job.Unlimited, Backoff: usual},
		extended(`"restart": "always", "retries": "2"`): {Restart: job.RestartAlways, Retries: 2, Backoff: usual},
		app(`"backoffSeconds": 0.5, "backoffFactor": 1.15, "maxLaunchDelaySeconds": 60, "tfmesos": {"retries": 1}`): {
			Restart: job.RestartOnFailure, Retries: 1, Backoff: job.Backoff{Seconds: 0.5, Factor: 1.15, MaxSeconds: 60},
		},
	} {
		result := accept(t, file)
		assert.Empty(t, result.Warnings, file)
		want.ID, want.LostRetries, want.Roles = "/a", 5, result.Jobs[0].Roles
		assert.Equal(t, want, result.Jobs[0], file)
	}
}

func TestDependenciesBecomeJobsIDs(t *testing.T) {
	got := map[string][]string{}
	for _, j := range accept(t, `[
		{"id": "p", "groups": [
			{"id": "data", "apps": [{"id": "x", "cmd": "a"}, {"id": "y", "cmd": "a", "dependencies": ["x", "/p/data/x"]}]},
			{"id": "none", "apps": []},
			{"id": "train", "dependencies": ["../data", "../none"], "groups": [{"id": "in", "apps": [
				{"id": "a", "cmd": "a", "dependencies": ["/elsewhere"]}, {"id": "b", "cmd": "a", "dependencies": ["../a"]}]}]}]},
		{"id": "/q/eval", "cmd": "a", "dependencies": ["../one", "two"]}]`).Jobs {
		got[j.ID] = j.Dependencies
	}
	assert.Equal(t, map[string][]string{
		"/p/data/x": nil, "/p/data/y": {"/p/data/x"},
		"/p/train/in/a": {"/elsewhere", "/p/data/x", "/p/data/y"},
		"/p/train/in/b": {"/p/data/x", "/p/data/y", "/p/train/in/a"},
		"/q/eval":       {"/q/one", "/q/two"},
	}, got)
}

func TestRefusalsOfRolesRestartsAndDependencies(t *testing.T) {
	for file, says := range map[string]string{
		extended(`"roles": ["chief"]`):                                    "tfmesos.roles: must be an object",
		extended(`"roles": {"worker": 2}`):                                "tfmesos.roles.worker: must be an object",
		extended(`"roles": {"a b": {}}`):                                  "cannot name a role",
		extended(`"roles": {"a-b": {}, "A_b": {}}`):                       "would share",
		extended(`"roles": {"chief": {"instances": 2}}`):                  "tfmesos.roles.chief.instances: TensorFlow allows only one",
		extended(`"roles": {"evaluator": {"instances": 2}}`):              "only one evaluator",
		extended(`"roles": {"worker": {"instances": 0}}`):                 "no role has any instances",
		extended(`"roles": {"worker": {"cmd": "a", "args": ["b"]}}`):      "together with cmd",
		app(`"instances": 2, "tfmesos": {"roles": {"worker": {}}}`):       "instances: a job with roles",
		`{"id": "a", "tfmesos": {"roles": {"a": {"cmd": "a"}, "b": {}}}}`: "tfmesos.roles.b.cmd: the job has nothing to run",

		extended(`"roles": {"a": {"portDefinitions": [{"name": "tfmesos-peer"}]}}`): "another name",

		extended(`"success": "any"`):                           "use one of chief, all-workers",
		extended(`"restart": "on_failure"`):                    `did you mean "on-failure"?`,
		extended(`"retries": -2`):                              "tfmesos.retries: must be at least",
		extended(`"timeout": "soon"`):                          "not a usable duration",
		app(`"backoffFactor": 0.5, "tfmesos": {"retries": 1}`): "backoffFactor: must be at least 1",

		app(`"dependencies": "b"`):     "must be a list",
		app(`"dependencies": ["B_1"]`): `use one such as "b-1"`,
		app(`"dependencies": ["/"]`):   "the root of all jobs",
		app(`"dependencies": ["a"]`):   "/a -> /a",
		`{"apps": [{"id": "z", "cmd": "a", "dependencies": ["a"]}, {"id": "a", "cmd": "a", "dependencies": ["b"]},
			{"id": "b", "cmd": "a", "dependencies": ["a"]}]}`: "could start: /a -> /b -> /a;",
	} {
		problems := refuse(t, file)
		require.Len(t, problems, 1, file)
		assert.Contains(t, problems[0].String(), says)
	}
}

func TestWhoDecidesAGang(t *testing.T) {
	for fields, want := range map[string]job.Deciders{
		`"roles": {"worker": {"instances": 3}}`:                        job.AllWorkers,
		`"roles": {"worker": {}, "ps": {}, "chief": {"instances": 0}}`: job.AllWorkers,
		`"roles": {"reader": {}, "writer": {}}`:                        job.AllWorkers,
		`"roles": {"worker": {}, "chief": {}}`:                         job.Leader,
		`"roles": {"worker": {}, "master": {}}`:                        job.Leader,
		`"roles": {"worker": {"instances": 3}}, "success": "chief"`:    job.Leader,
		`"success": "all"`:                                             job.Leader,
	} {
		assert.Equal(t, want, accept(t, extended(fields)).Jobs[0].Deciders, fields)
	}
}

func TestSuccessMayNameTheRolesThatDecide(t *testing.T) {
	with := func(success string) string {
		return extended(`"roles": {"chief": {}, "worker": {}, "evaluator": {}, "ps": {}, "board": {"helper": true}, "spare": {"instances": 0}}, "success": ` + success)
	}
	assert.Equal(t, []string{"chief", "worker", "evaluator"}, accept(t, with(`"all"`)).Jobs[0].DecidingRoles)
	assert.Equal(t, []string{"chief", "evaluator"}, accept(t, with(`["chief", "evaluator", "chief", "spare"]`)).Jobs[0].DecidingRoles)
	refusedOnce(t, []mistake{
		{with(`["evaluater"]`), "tfmesos.success[0]", `did you mean "evaluator"?`},
		{with(`["ps"]`), "tfmesos.success[0]", "cannot decide"},
		{with(`["chief", "board"]`), "tfmesos.success[1]", "cannot decide"},
		{with(`[]`), "tfmesos.success", "lists no role"},
		{with(`["spare"]`), "tfmesos.success", "lists no role"},
		{extended(`"success": ["worker"]`), "tfmesos.success", "the job has none"},
	})
}

func TestAHelperIsARoleThatNoPeerNeeds(t *testing.T) {
	roles := accept(t, extended(`"roles": {"worker": {"helper": false}, "board": {"helper": true}}`)).Jobs[0].Roles
	assert.Equal(t, []bool{false, true}, []bool{roles[0].Helper, roles[1].Helper})
	for _, name := range []string{"chief", "master", "worker", "ps"} {
		assert.Contains(t, refuse(t, extended(`"roles": {"a": {}, "`+name+`": {"helper": true}}`))[0].Message, "cannot restart alone")
	}
	assert.Contains(t, refuse(t, extended(`"roles": {"board": {"helper": true}, "worker": {"instances": 0}}`))[0].Message, "every role is a helper")
}

func TestThreadsFollowOnlyTheCPUsThatAJobStates(t *testing.T) {
	roles := accept(t, extended(`"roles": {"worker": {"cpus": 2.5}, "chief": {"cpus": 0.1}, "ps": {}}`)).Jobs[0].Roles
	assert.Equal(t, []int{3, 1, 0}, []int{roles[0].Threads, roles[1].Threads, roles[2].Threads})
}

func TestGPUsAreNumberedOnlyWhereNoOthersCanBeSeen(t *testing.T) {
	const numbered = `"gpus": 2, "mem": 512, "tfmesos": {"visibleDevices": "numbers", "roles": {"worker": {}, "ps": {}}}`
	roles := accept(t, app(`"container": {"docker": {"image": "tf"}}, `+numbered)).Jobs[0].Roles
	assert.Equal(t, []bool{true, false}, []bool{roles[0].NumberGPUs, roles[1].NumberGPUs})
	assert.Contains(t, refuse(t, app(numbered))[0].String(), "tfmesos.visibleDevices: a task without an image")
	_, err := parseWith([]byte(app(`"container": {"docker": {"image": "tf", "privileged": true}}, `+numbered)), spec.Settings{AllowPrivileged: true})
	assert.ErrorContains(t, err, "tfmesos.visibleDevices: a privileged container")
}

func TestAJobThatSaysNeverDoesNotRunAgainAfterALoss(t *testing.T) {
	for fields, want := range map[string]int{``: 5, `"restart": "never"`: 0, `"restart": "never", "lostRetries": 2`: 2, `"restart": "on-failure"`: 5} {
		assert.Equal(t, want, accept(t, extended(fields)).Jobs[0].LostRetries, fields)
	}
}
