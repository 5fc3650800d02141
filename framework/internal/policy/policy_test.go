package policy_test

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/policy"
)

var (
	admin   = policy.Subject{Admin: true}
	ada     = policy.Subject{User: "ada", OwnsOutput: func(folder string) bool { return folder == "adas" }}
	account = &job.Account{Name: "ada", IDs: "1000:100"}
	fixed   = policy.Subject{User: "ada", RunAs: account}
)

// asking returns a job in a container with each wish: "mount HOST:TARGET[:RO]", "fetch URI", "unpack URI", "as USER" or a Docker parameter.
func asking(wishes ...string) *job.Spec {
	role := job.Role{Container: &job.Container{Image: "tf"}}
	for _, wish := range wishes {
		switch verb, what, _ := strings.Cut(wish, " "); verb {
		case "mount":
			parts := append(strings.Split(what, ":"), "", "")
			role.Container.Volumes = append(role.Container.Volumes, job.Volume{HostPath: parts[0], ContainerPath: parts[1], ReadOnly: parts[2] == "RO"})
		case "fetch", "unpack":
			role.Fetch = append(role.Fetch, job.Fetch{URI: what, Extract: verb == "unpack"})
		case "as":
			role.User = what
		default:
			key, value, _ := strings.Cut(wish, "=")
			role.Container.Parameters = append(role.Container.Parameters, job.Parameter{Key: key, Value: value})
		}
	}
	return &job.Spec{ID: "/a", Roles: []job.Role{role}}
}

func allows(t *testing.T, p policy.Policy, who policy.Subject, wishes ...string) {
	t.Helper()
	for _, wish := range wishes {
		assert.NoError(t, p.Check(asking(wish), who), wish)
	}
}

func refuses(t *testing.T, p policy.Policy, who policy.Subject, says string, wishes ...string) {
	t.Helper()
	for _, wish := range wishes {
		assert.ErrorContains(t, p.Check(asking(wish), who), says, wish)
	}
}

func rules(t testing.TB, texts ...string) []policy.PathRule {
	parsed := []policy.PathRule{}
	for _, text := range texts {
		rule, err := policy.ParsePathRule(text)
		require.NoError(t, err)
		parsed = append(parsed, rule)
	}
	return parsed
}

func TestByDefaultNotEvenAnAdminsJobReachesOtherGPUs(t *testing.T) {
	refuses(t, policy.Policy{}, admin, `"policy.dockerParameters"`,
		"device=/dev/nvidia0", "device=/dev/dri", "device=/dev/sda", "device=nvidia.com/gpu=all", "device=/dev/infiniband/../nvidia0",
		"device-cgroup-rule=c 195:* rmw", "gpus=all", "privileged=true", "runtime=nvidia", "annotation=cdi.k8s.io/a=nvidia.com/gpu=all",
		"cap-add=ALL", "cap-add=sys_admin", "security-opt=seccomp=unconfined", "userns=host", "cgroup-parent=/", "volumes-from=other",
		"ipc=container:other", "network=container:other", "env-file=/etc/shadow", "cidfile=/etc/x", "use-api-socket=true", "not-yet-invented=1",
		"env=NVIDIA_VISIBLE_DEVICES=all", "env=NVIDIA_MIG_CONFIG_DEVICES=all", "env=DOCKER_RESOURCE_GPU=0", "env=MESOS_SLAVE_PID=a@b:1", "env=AGENTS_OWN",
		"mount=type=volume,dst=/d,volume-opt=o=bind,volume-opt=device=/dev")
	refuses(t, policy.Policy{}, admin, `"policy.hostPaths"`,
		"mount /:/host:RO", "mount /dev:/d", "mount //dev/./nvidia1:/d", "mount /proc:/p:RO", "mount /sys/fs/cgroup:/c", "mount /var:/v",
		"mount /var/run/docker.sock:/s:RO", "volume=/run/docker.sock:/s", `mount=type=bind,"SRC=/dev",dst=/d`, "mount=type=bind,src=/data,src=/dev,dst=/d",
		"fetch /proc/1/environ", "fetch FILE://localhost/proc/1/environ", "fetch file:///%70roc/1/environ")
	refuses(t, policy.Policy{}, admin, `ask for GPUs with "gpus"`,
		"mount /dev/null:/var/run/nvidia-container-devices/all", "volume=/dev/null:/run/nvidia-container-devices/0", "tmpfs=/run/tfmesos/locks")
	refuses(t, policy.Policy{}, admin, "write the path", "mount ../../other:/o", "mount /data/link/../x:/d", "volume=./x:/x", "mount=type=bind,src=x,dst=/x",
		"mount /data:../../../run/tfmesos")

	privileged := asking()
	privileged.Roles[0].Container.Privileged = true
	require.ErrorContains(t, new(policy.Policy).Check(privileged, admin), "job /a: container.docker.privileged: ")
	require.NoError(t, (&policy.Policy{Privileged: true}).Check(privileged, ada))
	require.Error(t, (&policy.Policy{Privileged: true}).Check(privileged, fixed))
}

func TestByDefaultOrdinaryJobsPass(t *testing.T) {
	allows(t, policy.Policy{}, fixed, "workdir=/w", "env=A=b", "ipc=host", "cap-add=IPC_LOCK", "tmpfs=/scratch", "volume=/anonymous", "log-opt=max-size=1m",
		"mount /home/ada:/h", "mount /dev/shm:/dev/shm", "mount /etc/localtime:/etc/localtime:RO", "mount data:/data", "fetch https://example.com/a.tgz")
	allows(t, policy.Policy{}, admin,
		"workdir=/w", "label=a=b", "env=A=b", "env=NVIDIA_DRIVER_CAPABILITIES=all", "ipc=host", "cap-add=IPC_LOCK", "device=/dev/infiniband/uverbs0",
		"device=/dev/fuse:/dev/fuse:rwm", "security-opt=no-new-privileges", "user=7:8", "tmpfs=/scratch:size=1g", "volume=cache:/cache", "volume=/anonymous",
		"mount=type=bind,source=/usr/lib,target=/l,readonly", "mount /srv/data:/data", "mount /dev/shm:/dev/shm", "mount /device-logs:/l",
		"mount /etc/localtime:/etc/localtime:RO", "mount /sys:/s:RO", "mount data:/data", "fetch https://example.com/a.tgz", "fetch /srv/a.tgz")
}

func TestByDefaultAUserMountsNothingThatCouldLeadToAnothersFiles(t *testing.T) {
	for _, who := range []policy.Subject{ada, fixed} {
		refuses(t, policy.Policy{}, who, "could show other users' files",
			"mount /home/bob:/h:RO", "mount /home:/h:RO", "mount /root:/h:RO", "mount /nfs/users/bob:/h", "volume=/home/bob/code:/c:ro",
			"mount=type=bind,src=/home/bob,dst=/h", "mount /home/ada/link:/l", "mount /tmp/link:/l:RO", "mount /dev/shm/link:/l",
			"mount /etc/cron.d:/c", "mount /etc/passwd:/p", "mount /etc/shadow:/s:RO")
		refuses(t, policy.Policy{}, who, "another user's", "volume=cache:/c", "mount=src=cache,dst=/c")
		refuses(t, policy.Policy{}, who, "remove it", "link=other", "log-opt=syslog-address=unix:///run/a.sock", "log-opt=syslog-tls-key=/root/key")
		assert.ErrorContains(t, new(policy.Policy).Check(asking("unpack https://example.com/a.tgz", "mount link:/l"), who), "could be a link")

		onHost := &job.Spec{Roles: []job.Role{{Fetch: []job.Fetch{{URI: "/home/bob/.ssh/id_rsa"}}}}}
		assert.ErrorContains(t, new(policy.Policy).Check(onHost, who), "rights that the task's account lacks")
	}
	refuses(t, policy.Policy{}, policy.Subject{User: "bob", RunAs: &job.Account{IDs: "7:7"}}, "could show", "mount /home/bob:/h", "mount /home/:/h")
}

func TestATaskThatCannotRunAsItsAccountIsRefused(t *testing.T) {
	onHost, numeric := &job.Spec{Roles: []job.Role{{}}}, policy.Subject{User: "bob", RunAs: &job.Account{IDs: "7:7"}}
	mesos, unprivileged := policy.Policy{NeedsNames: true}, policy.Policy{OnlyUID: "1000"}
	require.ErrorContains(t, mesos.Check(onHost, numeric), "--run-as NAME")
	require.ErrorContains(t, unprivileged.Check(onHost, numeric), "the server is not root")
	for _, p := range []policy.Policy{mesos, unprivileged} {
		require.NoError(t, p.Check(asking(), numeric))
		require.NoError(t, p.Check(onHost, fixed))
		require.NoError(t, p.Check(onHost, admin))
	}
	unprivileged.NoContainers = true
	require.ErrorContains(t, unprivileged.Check(asking(), numeric), "the server is not root")
}

func TestTheOperatorCanAllowMore(t *testing.T) {
	p := policy.Policy{
		Parameters:    []string{"cap-add=SYS_ADMIN", "security-opt"},
		OwnParameters: []job.Parameter{{Key: "device", Value: "/dev/gdrdrv"}},
		OwnVolumes:    []job.Volume{{HostPath: "/run/munge", ContainerPath: "/m", ReadOnly: true}},
	}
	allows(t, p, ada, "cap-add=SYS_ADMIN", "security-opt=apparmor=unconfined", "device=/dev/gdrdrv", "mount /run/munge:/m:RO")
	refuses(t, p, ada, "ask the operator", "cap-add=ALL", "mount /run/munge:/m")
	allows(t, policy.Policy{HostPaths: rules(t, "/**")}, ada, "mount /var/run/docker.sock:/s", "mount /:/host")
}

func TestAUserReachesNeitherTheServersFilesNorOthersOutput(t *testing.T) {
	p := policy.Policy{Private: []string{"/srv/tfmesos", "/srv/keys/token"}, OutputRoot: "/shared/runs"}
	const bobs = "/shared/runs/b.20260102-030405.0123456789ab"
	wishes := []string{"mount /srv:/s:RO", "mount /srv/tfmesos/tokens.json:/t", "mount /shared:/s", "mount " + bobs + ":/b:RO"}
	refuses(t, p, ada, "show", wishes...)
	allows(t, p, admin, wishes...)
	allows(t, p, ada, "mount /shared/runs/adas:/a")
	refuses(t, p, ada, "could show", "mount /shared/runs/adas/link:/a")

	p.HostPaths = rules(t, "/shared/**")
	allows(t, p, ada, "mount /shared:/s", "mount /shared/runs/data:/d")
	refuses(t, p, ada, "other users' output", "mount "+bobs+"/checkpoints:/c:RO", "fetch "+bobs+"/model.keras",
		"mount /shared/runs/.tfmesos/b.20260102-030405.0123456789ab/tfmesos:/logs:RO")

	p.HostPaths = rules(t, "/srv/**")
	refuses(t, p, ada, "scheduler's own files", "mount /srv/tfmesos:/t")
	refuses(t, p, ada, "does not allow", "mount /shared/runs/adas/link:/a")
}

func TestHostPathsAndFetchesCanBeLimited(t *testing.T) {
	p := policy.Policy{HostPaths: rules(t, "/scratch/", "/home/{user}", "/datasets/**:ro"), FetchFrom: []string{"https://example.com/sets/"}, RequireImage: true}
	allows(t, p, ada, "mount /scratch:/s", "mount /home/ada:/h", "mount /datasets/mnist:/d:RO", "volume=/datasets:/d:ro", "fetch /datasets/a.tgz",
		"fetch https://EXAMPLE.com/sets/a?signature=1", "mount data:/d")
	refuses(t, p, ada, "/scratch, /home/{user}, /datasets/**:RO",
		"mount /scratch/link:/s", "mount /home/bob:/h", "mount /datasets/mnist:/d", "mount /datasets2:/d:RO", "volume=/datasets:/d:ro,Z",
		"volume=named:/n", "ipc=host", "fetch file:///etc/passwd")
	refuses(t, p, admin, "does not allow", "mount /home:/h", "mount /home/{user}:/h")
	refuses(t, p, ada, "it allows https://example.com/sets/", "fetch http://example.com/sets/a", "fetch https://example.com.test/sets/a",
		"fetch https://example.com@other.test/sets/a", "fetch https://example.com/sets2/a", "fetch https://example.com/sets/%2e%2e/a")
	assert.NotContains(t, p.Check(asking("fetch https://me:hunter2@other.test/a?key=hunter2"), ada).Error(), "hunter2")
	require.ErrorContains(t, p.Check(asking("unpack /datasets/a.tgz", "mount link:/l"), ada), "could be a link")
	require.ErrorContains(t, p.Check(&job.Spec{Roles: []job.Role{{}}}, ada), "name an image")
	refuses(t, policy.Policy{HostPaths: rules(t)}, ada, "it allows none", "mount /scratch:/s")
}

func TestAFixedAccountHasNoWayRound(t *testing.T) {
	allows(t, policy.Policy{}, fixed, "as ada", "as 1000", "as 1000:100", "user=ada")
	refuses(t, policy.Policy{Parameters: []string{"user"}}, fixed, "run as 1000:100", "as root", "as 0", "as 1000:0", "user=0", "user=")
	refuses(t, policy.Policy{}, fixed, "account", "group-add=docker", "fetch /root/key")

	stored := asking("as ada", "user=ada", "workdir=/w").Roles[0]
	role := stored
	require.NoError(t, policy.FixAccount(&role, account))
	assert.Equal(t, "1000:100", role.User, "an image could give the name another uid")
	assert.Equal(t, []job.Parameter{{Key: "workdir", Value: "/w"}}, role.Container.Parameters)
	assert.Equal(t, asking("as ada", "user=ada", "workdir=/w").Roles[0], stored)

	onHost := job.Role{}
	require.NoError(t, policy.FixAccount(&onHost, &job.Account{IDs: "1:1"}))
	assert.Equal(t, "1:1", onHost.User, "with no name it would be the framework's")
	require.NoError(t, policy.FixAccount(&onHost, account))
	assert.Equal(t, "ada", onHost.User)
}

func FuzzPathRule(f *testing.F) {
	for _, seed := range []string{"/a/**:RO", "/**", "/home/{user}/", "a", "/a/*", "/a:x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if rule, err := policy.ParsePathRule(text); err == nil {
			require.True(t, path.IsAbs(rule.Path))
			require.Equal(t, []policy.PathRule{rule}, rules(t, rule.String()))
		}
	})
}

// FuzzHostPath holds that every way of naming a host path gets no further than a volume does.
func FuzzHostPath(f *testing.F) {
	for _, seed := range []string{"data/a", "data/../dev", "dev", "/data", "data2", "%64ata"} {
		f.Add(seed)
	}
	p := policy.Policy{HostPaths: rules(f, "/data/**")}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `:,"`) { // which end the path
			_ = p.Check(asking("volume="+text, "mount="+text, "fetch "+text), ada)
			return
		}
		for _, form := range []string{"mount /@:/d", "volume=/@:/d", "mount=type=bind,src=/@,dst=/d", "fetch /@", "fetch file:///@"} {
			if p.Check(asking(strings.Replace(form, "@", text, 1)), ada) == nil {
				require.True(t, strings.HasPrefix(path.Clean("/"+text)+"/", "/data/"), form)
			}
		}
	})
}
