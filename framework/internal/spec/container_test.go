package spec_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func inImage(image, fields string) string {
	return app(`"container": {"docker": {"image": "` + image + `"}}, ` + fields)
}

func extension(fields string) string { return inImage("tf", `"tfmesos": {`+fields+`}`) }

func TestSharedMemoryAndUlimits(t *testing.T) {
	const ngc = "nvcr.io/nvidia/tensorflow:25.02-tf2-py3"
	memlock, stack := job.Ulimit{Name: "memlock", Soft: -1, Hard: -1}, job.Ulimit{Name: "stack", Soft: 64 << 20, Hard: 64 << 20}
	for _, test := range []struct {
		file    string
		shm     int
		ulimits []job.Ulimit
	}{
		{inImage("tf", `"mem": 8192`), 0, nil},
		{inImage("tf", `"gpus": 1, "mem": 8192`), 4096, nil},
		{inImage("tf", `"gpus": 1, "mem": 512`), 1024, nil},
		{inImage("tf", `"gpus": 1, "tfmesos": {"shmSize": 0}`), 0, nil},
		{app(`"gpus": 1, "container": {"docker": {"image": "tf", "parameters": [{"key": "ipc", "value": "host"}]}}`), 0, nil},
		{app(`"gpus": 1, "container": {"docker": {"image": "tf"}, "volumes": [{"hostPath": "/dev/shm", "containerPath": "/dev/shm/"}]}`), 0, nil},
		{extension(`"shmSize": 256`), 256, nil},
		{extension(`"shmSize": "256"`), 256, nil},
		{extension(`"shmSize": "1.5 GB"`), 1536, nil},
		{extension(`"shmSize": "2Gi"`), 2048, nil},
		{parameter("shm-size", "268435457"), 257, nil},
		{app(`"container": {"type": "MESOS", "docker": {"image": "tf"}, "linuxInfo": {"ipcInfo": {"mode": "PRIVATE", "shmSize": 16}}}`), 16, nil},
		{extension(`"ulimits": {"stack": 67108864, "memlock": "unlimited"}`), 0, []job.Ulimit{memlock, stack}},
		{extension(`"ulimits": {"nofile": {"soft": 1024, "hard": -1}}`), 0, []job.Ulimit{{Name: "nofile", Soft: 1024, Hard: -1}}},
		{parameter("ulimit", "nofile=1:2"), 0, []job.Ulimit{{Name: "nofile", Soft: 1, Hard: 2}}},
		{app(`"tfmesos": {"shmSize": 3, "ulimits": {"memlock": -1}}, "container": {"docker": {"image": "tf",
			"parameters": [{"key": "shm-size", "value": "1g"}, {"key": "ulimit", "value": "memlock=1"}]}}`), 3, []job.Ulimit{memlock}},
		{extension(`"ngc": true`), 1024, []job.Ulimit{memlock, stack}},
		{inImage(ngc, `"gpus": 1, "mem": 8192`), 4096, []job.Ulimit{memlock, stack}},
		{inImage(ngc, `"tfmesos": {"ngc": false}`), 0, nil},
		{inImage(ngc, `"tfmesos": {"shmSize": 9, "ulimits": {"stack": 1}}`), 9, []job.Ulimit{memlock, {Name: "stack", Soft: 1, Hard: 1}}},
	} {
		c := accept(t, test.file).Jobs[0].Roles[0].Container
		assert.Equal(t, test.shm, c.ShmMiB, test.file)
		assert.Equal(t, test.ulimits, c.Ulimits, test.file)
		for _, p := range c.Parameters {
			assert.Equal(t, "ipc", p.Key, "the limits are no longer parameters")
		}
	}
}

func TestBadLimits(t *testing.T) {
	for file, says := range map[string]string{
		extension(`"shmSize": "lots"`):                              `tfmesos.shmSize: "lots" is not a usable size`,
		extension(`"shmSize": 1073741824`):                          "give MiB",
		extension(`"shmSize": "1e30g"`):                             "not a usable size",
		extension(`"shmSize": "-1g"`):                               "not a usable size",
		extension(`"ulimits": {"memlok": -1}`):                      `did you mean "memlock"?`,
		extension(`"ulimits": {"stack": -2}`):                       "at least -1",
		extension(`"ulimits": {"nofile": {"soft": -1, "hard": 5}}`): "above the hard one",
		extension(`"ulimits": {"nofile": {"soft": 5}}`):             "nofile.hard: a number is required",
		extension(`"ulimits": ["memlock=-1"]`):                      "must be an object",
		extension(`"ngc": "maybe"`):                                 "true or false",
		parameter("shm-size", "x"):                                  "not a usable size",
		parameter("ulimit", "memlock"):                              "NAME=LIMIT",
	} {
		problems := refuse(t, file)
		require.Len(t, problems, 1, file)
		assert.Contains(t, problems[0].String(), says)
	}
}

func TestWhichImageAJobGets(t *testing.T) {
	replace, fallback := spec.Settings{Image: "new", DefaultImage: "usual"}, spec.Settings{DefaultImage: "usual"}
	for file, want := range map[string][2]string{
		`{"id": "a", "container": {"docker": {"image": "own"}}}`: {"new", "own"},
		app(`"user": "1:1"`): {"new", "usual"},
		app(`"container": {"volumes": [{"hostPath": "/a", "containerPath": "/b"}]}`): {"new", "usual"},
		app(`"container": {"type": "MESOS"}`):                                        {"new", ""},
		app(`"container": {"docker": {"image": "${IMAGE}"}}`):                        {"new", "refused"},
		`{"id": "a"}`: {"new", "refused"},
	} {
		for i, settings := range []spec.Settings{replace, fallback} {
			got := "refused"
			if result, err := parseWith([]byte(file), settings); err == nil {
				got = result.Jobs[0].Roles[0].Image()
			}
			assert.Equal(t, want[i], got, file)
		}
	}
}

func TestAJobsOwnWinsOverTheSettings(t *testing.T) {
	type p = job.Parameter
	settings := spec.Settings{
		Volumes: []job.Volume{{HostPath: "/x", ContainerPath: "/data/"}, {HostPath: "/x", ContainerPath: "/tmp"}, {HostPath: "/x", ContainerPath: "/kept"}},
		Parameters: []p{
			{Key: "workdir", Value: "/x"}, {Key: "user", Value: "x"}, {Key: "env", Value: "A=x"}, {Key: "env", Value: "B=x"},
			{Key: "cap-add", Value: "IPC_LOCK"}, {Key: "ipc", Value: "host"}, {Key: "ulimit", Value: "core=1"}, {Key: "ulimit", Value: "stack=1"},
		},
	}
	result, err := parseWith([]byte(`[`+app(`"user": "own", "tfmesos": {"shmSize": 5, "ulimits": {"core": 2}}, "container": {
		"volumes": [{"hostPath": "/own", "containerPath": "/data"}],
		"docker": {"image": "tf", "parameters": [{"key": "w", "value": "/own"}, {"key": "env", "value": "A=own"},
			{"key": "cap-add", "value": "SYS_PTRACE"}, {"key": "tmpfs", "value": "/tmp"}]}}`)+`,
		{"id": "plain", "container": {"docker": {"image": "tf"}}}, {"id": "host", "cmd": "true"}]`), settings)
	require.NoError(t, err)
	assert.Equal(t, &job.Container{
		Image: "tf", ShmMiB: 5, Ulimits: []job.Ulimit{{Name: "core", Soft: 2, Hard: 2}, {Name: "stack", Soft: 1, Hard: 1}},
		Volumes: []job.Volume{{HostPath: "/x", ContainerPath: "/kept"}, {HostPath: "/own", ContainerPath: "/data"}},
		Parameters: []p{
			{Key: "env", Value: "B=x"}, {Key: "cap-add", Value: "IPC_LOCK"},
			{Key: "workdir", Value: "/own"}, {Key: "env", Value: "A=own"}, {Key: "cap-add", Value: "SYS_PTRACE"}, {Key: "tmpfs", Value: "/tmp"},
		},
	}, result.Jobs[0].Roles[0].Container)
	plain := result.Jobs[1].Roles[0].Container
	assert.Len(t, plain.Volumes, 3, "one job does not change what the next gets")
	assert.Len(t, plain.Parameters, 6)
	assert.Nil(t, result.Jobs[2].Roles[0].Container)
}

func TestPartsWithoutAFile(t *testing.T) {
	constraints, err := spec.ParseConstraints([][]string{{"hostname", "like", "gpu-.*"}, {"rack", "UNIQUE"}})
	require.NoError(t, err)
	assert.Equal(t, []job.Constraint{{Field: "hostname", Operator: job.Like, Value: "gpu-.*"}, {Field: "rack", Operator: job.Unique}}, constraints)
	_, err = spec.ParseConstraints([][]string{{"rack", "UNIQUE"}, {"rack", "LYKE", "a"}})
	require.EqualError(t, err, `the constraint ["rack" "LYKE" "a"]: "LYKE" is not a known value; did you mean "LIKE"?`)

	require.NoError(t, spec.CheckImage("127.0.0.1:5000/team/tf:V1"))
	for name, says := range map[string]string{"": "not the name", "-v": "hyphen", "team/TF": "capitals", "tf:": "not the name"} {
		assert.ErrorContains(t, spec.CheckImage(name), says)
	}
}
