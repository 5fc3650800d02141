// Package failure finds why a launch failed, in the words of Docker and Mesos, and what would fix it.
package failure

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/gpu"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/decode"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/sandbox"
	"github.com/tfmesos/tfmesos/framework/internal/mesos/taskinfo"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
	"github.com/tfmesos/tfmesos/proto/cause"
)

// launchFault is a known way for a launch to fail, in the words of Docker or of Mesos.
type launchFault struct {
	sign  *regexp.Regexp
	cause cause.Code
	fix   string
}

var unknownUser = regexp.MustCompile(`unable to find user|Failed to chown|[Nn]o such user`)

var noSpace = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded`)

// notTheJobs are the causes of a failed launch that another agent, or a later try, may not meet.
var notTheJobs = []cause.Code{cause.DiskFull, cause.ExecutorNotFetched, cause.UploadNotFetched, cause.ExecutorCorrupt, cause.ExecutorNotVerified, cause.ExecutorChanged}

// The ways in which NVIDIA's runtime fails: its hook gives up, or its CDI spec names a library that an upgrade has removed.
const (
	hookFails = `nvidia-container-cli: (detection|initialization|device|mount|ldcache|container) error`
	staleCDI  = `(failed to fulfil mount request: open|error mounting) \S*(libcuda|libnv|nvidia)\S*.*no such file`
)

const (
	// neverCreated is all that Mesos may say of a task that none of its containerizers would take.
	neverCreated            = "Abnormal executor termination: unknown container"
	needsBothContainerizers = "the agent needs --containerizers=docker,mesos: restart it with the flags from `tfmesos agent-config`"
)

const generateCDI = "`sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"

var launchFaults = []launchFault{
	{regexp.MustCompile(`^` + taskinfo.WrongDigest), cause.ExecutorCorrupt,
		"it was changed on its way from the scheduler, and was not run: look for a proxy between them, then run `tfmesos doctor`"},
	{regexp.MustCompile(`^` + taskinfo.CannotVerify), cause.ExecutorNotVerified,
		"the agent's host needs sha256sum: run `sudo apt install coreutils`"},
	{regexp.MustCompile(`bind source path does not exist: .*/` + taskinfo.ExecutorFile + `|` + `/` + taskinfo.ExecutorFile + `'(: .*[Nn]o such file| in HOST_PATH volume does not exist)`),
		cause.ExecutorChanged, "the executor that was installed on the agent has gone: check that the agent and its Docker see the same --work_dir"},
	{regexp.MustCompile(`bind source path does not exist`), cause.MissingPath,
		"a read-only volume's hostPath, and a dependency's output folder, must exist on the agent"},
	{noSpace, cause.DiskFull,
		"free some space on the agent, under its --work_dir and Docker's folder"},
	{regexp.MustCompile(`Failed to fetch '[^']*/` + taskinfo.ExecutorFile + `'`), cause.ExecutorNotFetched,
		"the agent must be able to reach the scheduler: set --advertise to an address that it can"},
	{regexp.MustCompile(`Failed to fetch '[^']*/` + regexp.QuoteMeta(tfmesospb.UploadFile) + `'`), cause.UploadNotFetched,
		"the agent must have room for the upload and be able to reach the scheduler: set --advertise to an address that it can"},
	{regexp.MustCompile(`Failed to fetch '`), cause.FetchFailed,
		"check the job's fetch, which the agent must be able to reach"},
	// The fetcher's own lines, above, are missing.
	{regexp.MustCompile(`Failed to fetch all URIs`), cause.ExecutorNotFetched,
		"the sandbox does not tell which: check that the agent's disk is not full, and that it can reach --advertise and the job's fetch"},
	{regexp.MustCompile(`Failed to run '[^']* pull `), cause.ImageNotPulled,
		"check the image's name, and that the agent can reach and log in to its registry"},
	{regexp.MustCompile(`Unable to find ('ContainerConfig|NetworkSettings\.IPAddress)`), cause.LaunchFailed,
		"this Mesos cannot read what Docker 26 and later say of an image: restart the agent with the flags from `tfmesos agent-config`"},
	{regexp.MustCompile(hookFails + `.*version mismatch`), cause.GPURuntimeFailed,
		"the host's driver was upgraded while its old kernel module is loaded, so run `sudo reboot`"},
	{regexp.MustCompile(hookFails), cause.GPURuntimeFailed,
		"NVIDIA's container runtime fails on the host: see why with `sudo nvidia-container-cli -k -d /dev/stderr info`, and if it has lost a card, run `sudo reboot`"},
	{regexp.MustCompile(staleCDI), cause.GPURuntimeFailed,
		"the host's CDI spec is older than its driver: generate it again with " + generateCDI},
	{regexp.MustCompile(`CDI device|driver "cdi"|nvidia\.com/gpu=`), cause.NoGPURuntime,
		"CDI needs Docker 25 or later, and a spec on the agent: run " + generateCDI},
	{regexp.MustCompile(`could not select device driver|failed to discover GPU vendor|(?i:unknown (or invalid )?runtime)`), cause.NoGPURuntime,
		"set the agent's attribute gpu_runtime, or " + gpu.NoRuntimeFix},
	{regexp.MustCompile(`plugin "?nvidia-docker"? not found`), cause.NoGPURuntime,
		"set the agent's attribute gpu_runtime, or start nvidia-docker-plugin with `sudo systemctl start nvidia-docker`"},
	{regexp.MustCompile(`unsatisfied condition: cuda`), cause.DriverTooOld,
		"upgrade the agent's driver, or use an image built for an older CUDA"},
	{regexp.MustCompile(`error gathering device information`), cause.NoDeviceNode,
		"the device node is missing on the agent: check its driver and what it declares"},
	{regexp.MustCompile(`network \S+ not found`), cause.NoNetwork,
		"create it on every agent with docker network create, or put the job on the host network"},
	{regexp.MustCompile(`port is already allocated|bind: address already in use`), cause.PortInUse,
		"a program that Mesos does not know of has this port: stop it, or take the port out of the agent's ports resource"},
	{regexp.MustCompile(`(?i)no command specified`), cause.NoCommand,
		"the image has no command, so give the job a cmd or args"},
	{unknownUser, cause.LaunchFailed,
		"the scheduler's --user must be an account on the agent, and the job's user one in its image, or on the agent if Docker does not run it"},
	{regexp.MustCompile(`None of the enabled containerizers|[Cc]ontainerizer.*not (enabled|supported)`), cause.LaunchFailed,
		needsBothContainerizers},
	{regexp.MustCompile(`Unsupported container image type`), cause.LaunchFailed,
		"start the agent with --image_providers=docker, and with filesystem/linux and docker/runtime in --isolation"},
	{regexp.MustCompile(`Failed to find archive for image`), cause.ImageNotPulled,
		"check the image's name, or put its archive in the agent's --docker_registry folder"},
	{regexp.MustCompile(`Failed to read 'repositories'|Failed to find parent layer id`), cause.ImageNotPulled,
		"Mesos cannot read what a current docker save writes: convert it with `skopeo copy docker-archive:saved.tar docker-archive:old.tar:IMAGE`"},
	{regexp.MustCompile(`Unexpected HTTP response '|Failed to perform 'curl'|BASIC Authorization|WWW-Authenticate|manifest MIME type`), cause.ImageNotPulled,
		"Mesos pulls this image itself: check its name, that the agent can reach its registry, that the agent's --docker_config " +
			"has the login, and that the image has a Docker manifest and not only an OCI one"},
	{regexp.MustCompile(`in HOST_PATH volume does not exist`), cause.MissingPath,
		"Mesos's containerizer creates no host path: create or share it on the agent, or list its parent in --host_path_volume_force_creation"},
	{regexp.MustCompile(`Failed to set RLMT_`), cause.LaunchFailed,
		"lower the job's ulimits to what the agent may grant"},
	{regexp.MustCompile(`Failed to prepare mounts`), cause.LaunchFailed,
		"check the job's volumes against the image's files and the agent's"},
	{regexp.MustCompile(`(?i)exec format error`), cause.LaunchFailed,
		"the agent has another architecture: give it the attribute arch, and put that build of the executor beside this one"},
}

var (
	// logPrefix starts each line of Mesos's own log.
	logPrefix = regexp.MustCompile(`^([IWEF])\d{4,8} [\d:.]+ +\d+ [\w.]+:\d+\] (EXIT with status \d+: )?`)
	// noise is what Docker and Mesos's containerizer print around their errors.
	noise = regexp.MustCompile(`^(See|Run) 'docker|^WARNING: |^time=.*level=|^Usage:|^` + sandbox.ContainerizerProgress)
	// neverStarted matches a last line with which a launch is given up, and that Mesos reports as an executor's end.
	neverStarted = regexp.MustCompile(`(^|\n)Failed to (create executor directory.*No such user|prepare mounts: |set RLMT_|execute '[^']*/` +
		taskinfo.ExecutorFile + `').*$|(^|\n)(` + taskinfo.CannotVerify + `|` + taskinfo.WrongDigest + `)$|(` + hookFails + `|` + staleCDI + `).*$`)
	// cutOff matches the last words of an executor that never had its task, for lack of a way to its agent.
	cutOff = regexp.MustCompile(tfmesospb.CutOff + `.*$`)
	// turnedAway matches the last words of an executor that never got its task.
	turnedAway = regexp.MustCompile(`(?:^|\n)tfmesos: ((?:cannot reach the agent \S+@|the agent \S+ hung up before it had registered).*)$`)
	// login and signature are the credentials in an address. The fetcher also keeps a query in its file's name.
	login     = regexp.MustCompile(`://[^/\s]*@`)
	signature = regexp.MustCompile(`(/[^\s?]*\?)[^\s']+`)
	// wrapping is what Mesos and Docker put before the words that matter.
	wrapping = regexp.MustCompile(`^(Failed to launch container: |docker: |Error response from daemon: |failed to create (task for container|shim task): |` +
		`(OCI runtime|runc) create failed: |unable to start container process: |error during container init: )+`)
	pullText = regexp.MustCompile(`Failed to run '[^']* pull ([^']*)': [^;]*; stderr='(Error response from daemon: )?`)
)

// hideInAddresses removes what would let others fetch a job's files, since every user sees a reason.
func hideInAddresses(text string) string {
	text = login.ReplaceAllString(text, "://"+taskinfo.Hidden+"@")
	return signature.ReplaceAllString(text, "${1}"+taskinfo.Hidden)
}

// Diagnose puts the cause from the end of stderr into an Unexplained status. Cut says that stderr lacks its start.
func Diagnose(status msg.Status, stderr string, cut bool) msg.Status {
	status.Unexplained = false
	status.Outcome.Reason, status.Outcome.Message = hideInAddresses(status.Outcome.Reason), hideInAddresses(status.Outcome.Message)
	lines := relevantLines(hideInAddresses(stderr), cut)
	said, outcome := status.Outcome.Message, &status.Outcome
	if len(lines) > 0 {
		outcome.Message = strings.Join(lines, "\n")
	}
	if words := turnedAway.FindStringSubmatch(outcome.Message); words != nil {
		// The agent may also have died just then, so the task runs again.
		status.State, outcome.Cause, outcome.Reason = job.TaskLost, cause.ExecutorDied, decode.FirstLine(words[1])
		return status
	}
	if outcome.Cause == cause.ExecutorDied && neverStarted.MatchString(outcome.Message) {
		status.State, outcome.Cause = job.TaskFailed, cause.LaunchFailed
	}
	// Mesos reports a sandbox that it could not make as a dead executor.
	if outcome.Cause == cause.ExecutorDied && (unknownUser.MatchString(said) || noSpace.MatchString(said)) {
		status.State, outcome.Cause, lines = job.TaskFailed, cause.LaunchFailed, nil
	}
	if outcome.Cause == cause.ExecutorDied && said == neverCreated && len(lines) == 0 {
		outcome.Cause, outcome.Reason = cause.NoContainer, "the agent created no container for the task, and its log says why; most likely "+needsBothContainerizers
		return status
	}
	if line := cutOff.FindString(outcome.Message); line != "" && outcome.Cause.In(cause.ExecutorDied, cause.LaunchFailed) {
		status.State, outcome.Cause, outcome.Reason = job.TaskFailed, cause.NoNetwork, "the task could not be launched: "+decode.FirstLine(line)
	}
	if outcome.Cause != cause.LaunchFailed {
		return status // the reason stands, and stderr is only evidence
	}

	line, fix := said, ""
	if len(lines) > 0 {
		line = lines[len(lines)-1]
	}
	candidates := append(lines, said) //nolint:gocritic // lines is not used again
	for _, fault := range launchFaults {
		if i := slices.IndexFunc(candidates, fault.sign.MatchString); i >= 0 {
			line, outcome.Cause, fix = candidates[i], fault.cause, "; "+fault.fix
			break
		}
	}
	line = pullText.ReplaceAllString(wrapping.ReplaceAllString(line, ""), "cannot pull the image $1: ")
	outcome.Reason = "the task could not be launched: " + strings.TrimSuffix(decode.FirstLine(line), ".") + fix
	if outcome.Cause.In(notTheJobs...) {
		status.State = job.TaskLost
	}
	return status
}

// relevantLines returns the lines of stderr that may say what went wrong.
func relevantLines(stderr string, cut bool) []string {
	all := strings.Split(strings.ToValidUTF8(stderr, "\uFFFD"), "\n")
	if cut && len(all) > 1 {
		all = all[1:]
	}
	var lines []string
	for _, line := range all {
		prefix := logPrefix.FindStringSubmatch(line)
		if prefix != nil && prefix[1] == "I" || noise.MatchString(line) || strings.TrimSpace(line) == "" {
			continue
		}
		lines = append(lines, logPrefix.ReplaceAllString(line, ""))
	}
	return lines
}
