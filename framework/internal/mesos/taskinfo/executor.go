package taskinfo

import (
	"fmt"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

const (
	// ExecutorFile is the executor's name in the sandbox, if it is fetched.
	ExecutorFile = "tfmesos-executor"
	// dockerInit is what Docker starts as PID 1 under --init. With the executor
	// mounted there, it starts in any image, whatever its ENTRYPOINT or USER,
	// and is handed the command that Docker would have run.
	dockerInit = "/sbin/docker-init"
)

// The last words of a script that has not started the executor.
const (
	CannotVerify = "tfmesos: cannot verify the executor"
	WrongDigest  = "tfmesos: the fetched executor has the wrong SHA-256"
)

// findScript starts the first executor on the agent that has the digest.
func findScript(digest string) string {
	kept := fmt.Sprintf(`"${MESOS_SANDBOX%%/slaves/*}/%s/%s/%s"`, tfmesospb.InstallFolder, digest, ExecutorFile)
	return fmt.Sprintf(`for file in %s %s; do case $([ ! -r "$file" ] || sha256sum <"$file") in %s*) exec "$file";; esac; done; `+
		`echo 'tfmesos: this agent does not have the executor yet' >&2; exit 1`, strings.Join(tfmesospb.PackagedExecutors(), " "), kept, digest)
}

// verifyScript starts the executor that was fetched into the sandbox, if it has the digest.
func verifyScript(digest string) string {
	return fmt.Sprintf(`sum=$(sha256sum <%[1]s) || { echo '%[2]s' >&2; exit 1; }; case $sum in %[3]s*) exec ./%[1]s;; esac; echo '%[4]s' >&2; exit 1`,
		ExecutorFile, CannotVerify, digest, WrongDigest)
}

// addExecutor has a launch that is otherwise complete start the executor: the one that is
// installed on the agent, or else one that is fetched and, outside a container, verified.
func (b *Builder) addExecutor(executor *mesos.ExecutorInfo, message *tfmesospb.Launch, launch msg.Launch) {
	url, digest := b.Executor(launch.Agent.Attributes)
	command, container, path := executor.Command, executor.Container, launch.Executor
	docker, inImage := container.GetDocker(), container.GetMesos().GetImage() != nil

	if slices.Contains(tfmesospb.PackagedExecutors(), path) {
		message.ExecutorDigest = digest
	} else if docker == nil && !inImage && command.GetUser() != b.User {
		path = "" // that user may not be let into the folders above it
	}
	installing := launch.System == msg.Install
	if path == "" && (!installing || launch.Fetch) {
		// Last, so that no file of the job's takes its place. An installation is a cache of its own.
		command.URIs = append(command.URIs, mesos.CommandInfo_URI{
			Value: url, OutputFile: new(ExecutorFile), Executable: new(true), Extract: new(false), Cache: new(!installing),
		})
	}

	switch {
	case docker != nil && path != "":
		docker.Parameters = append(docker.Parameters, readOnlyMount(path, dockerInit))
	case docker != nil:
		container.Volumes = append(container.Volumes, volume(job.Volume{HostPath: ExecutorFile, ContainerPath: dockerInit, ReadOnly: true}))
	case inImage:
		// A fetched file cannot be mounted alone: Mesos prepares mounts before it fetches.
		mount := job.Volume{HostPath: ".", ContainerPath: executorMount, ReadOnly: true}
		if path != "" {
			mount.HostPath, mount.ContainerPath = path, executorMount+"/"+ExecutorFile
		}
		container.Volumes = append(container.Volumes, volume(mount))
		// A value displaces the image's ENTRYPOINT and CMD.
		command.Value, command.Arguments = new(executorMount+"/"+ExecutorFile), []string{ExecutorFile}
	case installing && !launch.Fetch:
		command.Shell, command.Value = new(true), new(findScript(digest))
	case path == "":
		command.Shell, command.Value = new(true), new(verifyScript(digest))
	default:
		command.Value, command.Arguments = &path, []string{ExecutorFile}
	}
}

// csvField quotes a field of a Docker option where it must. A csv.Writer would take 4 kB for each launch.
func csvField(field string) string {
	if !strings.ContainsAny(field, ",\"\r\n") {
		return field
	}
	return `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
}
