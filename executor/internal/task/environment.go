package task

import (
	"cmp"
	"maps"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tfmesos/tfmesos/executor/internal/gpu"
	"github.com/tfmesos/tfmesos/executor/internal/run"
	pb "github.com/tfmesos/tfmesos/proto"
)

// environment lays the job's variables over the executor's, and the GPUs' over both.
func environment(environ []string, launch *pb.Launch, allocation *gpu.Allocation) run.Env {
	env := run.ParseEnv(environ)
	delete(env, "MESOS_EXECUTOR_AUTHENTICATION_TOKEN")
	if !launch.Container { // these are then the agent's, and not an image's
		for _, name := range []string{"PYTHONUNBUFFERED", "MASTER_PORT", "PET_MASTER_PORT"} {
			delete(env, name)
		}
		if launch.Threads > 0 {
			for _, name := range slices.Concat(threadVariables, followOpenMP) {
				delete(env, name)
			}
		}
		if launch.User != "" {
			env["USER"], env["LOGNAME"] = launch.User, launch.User
		}
	}
	maps.Copy(env, launch.Env)
	maps.Copy(env, allocation.Env())
	env["PATH"] = cmp.Or(env["PATH"], run.DefaultPath)
	if dir := launch.DriverDir; dir != "" {
		env.AppendPath("PATH", filepath.Join(dir, "bin"))
		env.AppendPath("LD_LIBRARY_PATH", filepath.Join(dir, "lib"), filepath.Join(dir, "lib64"))
	}
	if sim := launch.Simulation; sim != nil && sim.DriverDir != launch.DriverDir { // as under Mesos's isolator
		env.AppendPath("PATH", filepath.Join(sim.DriverDir, "bin"))
	}

	setDefault(env, "PYTHONUNBUFFERED", "1") // a task that is killed would take its buffer with it
	if launch.Threads > 0 {
		for _, name := range threadVariables {
			setDefault(env, name, strconv.Itoa(int(launch.Threads)))
		}
	}
	chooseTorchPort(env)
	bypassProxy(env, launch.Peers)
	return env
}

var (
	// threadVariables size the pools of OpenMP, TensorFlow's operations, Rust's libraries such as tokenizers, and joblib.
	threadVariables = []string{"OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "RAYON_NUM_THREADS", "LOKY_MAX_CPU_COUNT"}
	// followOpenMP stay unset, so that a program which sets OMP_NUM_THREADS itself still sizes those pools.
	followOpenMP = []string{"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS"}
)

func setDefault(env run.Env, name, value string) {
	if _, set := env[name]; !set {
		env[name] = value
	}
}

// chooseTorchPort keeps two tasks on one host from both taking PyTorch's default port. A gang has one already.
func chooseTorchPort(env run.Env) {
	if env["MASTER_PORT"] != "" || env["PET_MASTER_PORT"] != "" {
		return
	}
	if listener, err := net.Listen("tcp", ":0"); err == nil {
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		env["MASTER_PORT"], env["PET_MASTER_PORT"] = port, port
		_ = listener.Close() // it has accepted nothing
	}
}

var proxyVariables = []string{"http_proxy", "https_proxy", "grpc_proxy", "all_proxy"}

// bypassProxy exempts the hosts from a proxy, if there is one. gRPC would send even a neighbour's calls through it.
func bypassProxy(env run.Env, hosts []string) {
	if len(hosts) == 0 || !slices.ContainsFunc(proxyVariables, func(name string) bool { return env[name]+env[strings.ToUpper(name)] != "" }) {
		return
	}
	// Programs differ in which spelling they read first.
	lists := map[string]string{"no_proxy": cmp.Or(env["no_proxy"], env["NO_PROXY"]), "NO_PROXY": cmp.Or(env["NO_PROXY"], env["no_proxy"])}
	if list, set := env["no_grpc_proxy"]; set {
		lists["no_grpc_proxy"] = list
	}
	for name, list := range lists {
		if list != "*" {
			list = strings.TrimPrefix(list+","+strings.Join(hosts, ","), ",")
		}
		env[name] = list
	}
}

// giveHome sets USER and HOME, unless the job or its image has. Where the account has no home folder that it
// can use, the task gets a new one, in the first of the folders that it may write to. giveHome returns that one, or "".
func giveHome(env run.Env, launch *pb.Launch, folders ...string) (made string) {
	uid := strconv.Itoa(os.Geteuid())
	account, err := user.LookupId(uid)
	if err != nil {
		account = &user.User{Username: uid}
	}
	setDefault(env, "USER", account.Username) // Python's getpass fails for a uid that has no name
	setDefault(env, "LOGNAME", env["USER"])

	home := env["HOME"]
	fromImage := launch.Container && home != "/" && home != account.HomeDir && unix.Access(home, unix.R_OK|unix.X_OK) == nil
	if _, fromJob := launch.Env["HOME"]; fromJob || fromImage {
		return ""
	}
	for _, dir := range []string{home, account.HomeDir} {
		var stat unix.Stat_t
		if dir != "/" && unix.Stat(dir, &stat) == nil && (int(stat.Uid) == os.Geteuid() || unix.Access(dir, unix.W_OK|unix.X_OK) == nil) {
			env["HOME"] = dir
			return ""
		}
	}
	for _, folder := range folders {
		if dir, err := os.MkdirTemp(folder, ".tfmesos-home-"); err == nil {
			env["HOME"] = dir
			return dir
		}
	}
	return ""
}
