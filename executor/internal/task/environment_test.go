package task

import (
	"os"
	"os/user"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

func TestDefaultsGiveWayToTheJobAndItsImage(t *testing.T) {
	type vars = map[string]string
	peers := []string{"10.0.0.1", "10.0.0.2"}
	for name, c := range map[string]struct {
		inherited []string
		launch    *pb.Launch
		want      vars // "" stands for a variable that is not set
	}{
		"no cpus": {[]string{"MKL_NUM_THREADS=8"}, &pb.Launch{}, vars{"OMP_NUM_THREADS": "", "MKL_NUM_THREADS": "8", "PYTHONUNBUFFERED": "1"}},
		"the agent's": {
			[]string{"OMP_NUM_THREADS=64", "OPENBLAS_NUM_THREADS=64", "USER=root"}, &pb.Launch{Threads: 2, User: "ada"},
			vars{"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "", "TF_NUM_INTRAOP_THREADS": "2", "USER": "ada", "LOGNAME": "ada"},
		},
		"the image's": {
			[]string{"OMP_NUM_THREADS=4", "PYTHONUNBUFFERED="}, &pb.Launch{Threads: 2, Container: true},
			vars{"OMP_NUM_THREADS": "4", "TF_NUM_INTRAOP_THREADS": "2", "PYTHONUNBUFFERED": ""},
		},
		"the job's": {nil, &pb.Launch{Threads: 2, Env: vars{"OMP_NUM_THREADS": "3", "PYTHONUNBUFFERED": ""}}, vars{"OMP_NUM_THREADS": "3", "PYTHONUNBUFFERED": ""}},
		"no proxy":  {nil, &pb.Launch{Peers: peers}, vars{"no_proxy": ""}},
		"the job's proxy": {
			nil, &pb.Launch{Peers: peers, Env: vars{"http_proxy": "p"}},
			vars{"no_proxy": "10.0.0.1,10.0.0.2", "NO_PROXY": "10.0.0.1,10.0.0.2", "no_grpc_proxy": ""},
		},
		"the image's proxy": {
			[]string{"HTTPS_PROXY=p", "NO_PROXY=.lan", "no_grpc_proxy=a"}, &pb.Launch{Peers: peers[:1], Container: true},
			vars{"no_proxy": ".lan,10.0.0.1", "NO_PROXY": ".lan,10.0.0.1", "no_grpc_proxy": "a,10.0.0.1"},
		},
		"all hosts exempt": {[]string{"http_proxy=p", "no_proxy=*"}, &pb.Launch{Peers: peers}, vars{"no_proxy": "*"}},
	} {
		env := environment(c.inherited, c.launch, &gpu.Allocation{})
		for variable, want := range c.want {
			assert.Equal(t, want, env[variable], "%s: %s", name, variable)
		}
	}
}

func TestAHomeThatIsMissingGivesWayUnlessTheJobNamesIt(t *testing.T) {
	me, err := user.Current()
	require.NoError(t, err)
	image := t.TempDir()
	for inherited, want := range map[string]string{"": me.HomeDir, "/": me.HomeDir, "/nonexistent": me.HomeDir, image: image} {
		env := run.Env{"HOME": inherited}
		assert.Empty(t, giveHome(env, &pb.Launch{Container: true}, os.TempDir()))
		assert.Equal(t, run.Env{"HOME": want, "USER": me.Username, "LOGNAME": me.Username}, env)
	}
	env := run.Env{"HOME": "/nonexistent"}
	giveHome(env, &pb.Launch{Env: env}, os.TempDir())
	assert.Equal(t, "/nonexistent", env["HOME"])
}

func TestATaskGetsAFreePortForPyTorchUnlessItHasOne(t *testing.T) {
	env := environment([]string{"MASTER_PORT=1"}, &pb.Launch{}, &gpu.Allocation{})
	assert.NotEqual(t, "1", env["MASTER_PORT"])
	assert.Equal(t, env["MASTER_PORT"], env["PET_MASTER_PORT"])
	assert.Regexp(t, `^\d{4,5}$`, env["MASTER_PORT"])

	env = environment([]string{"MASTER_PORT=1"}, &pb.Launch{Container: true}, &gpu.Allocation{})
	assert.Equal(t, "1", env["MASTER_PORT"])
	assert.NotContains(t, env, "PET_MASTER_PORT")
}
