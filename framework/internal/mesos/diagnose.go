package mesos

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/upload"
	tfmesospb "github.com/tfmesos/tfmesos/proto"
)

// Explain returns the inquiry's status with the cause that its sandbox's
// stderr shows. Mesos itself says no more than "exited with status 125".
func (c *Client) Explain(ctx context.Context, inquiry scheduler.Inquiry) scheduler.Status {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var stderr []byte
	_, size, err := c.ReadFile(ctx, inquiry.Sandbox, "stderr", 0, 0)
	if err == nil {
		stderr, _, err = c.ReadFile(ctx, inquiry.Sandbox, "stderr", max(0, size-maxEvidence), maxEvidence)
	}
	status := diagnose(inquiry.Status, string(stderr), size > maxEvidence)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		status.Outcome.Reason += " (" + err.Error() + ")"
	}
	return status
}

// launchFault is a known way for a launch to fail, in the words of Docker or of Mesos.
type launchFault struct {
	sign       *regexp.Regexp
	cause, fix string
}

var unknownUser = regexp.MustCompile(`unable to find user|Failed to chown|[Nn]o such user`)

const causeDiskFull = "disk-full"

var noSpace = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded`)

// notTheJobs are the causes of a failed launch that another agent, or a later try, may not meet.
var notTheJobs = []string{causeDiskFull, causeExecutorFetch, causeUploadFetch}

var launchFaults = []launchFault{
	{noSpace, causeDiskFull,
		"free some space on the agent, under its --work_dir and Docker's folder"},
	{regexp.MustCompile(`Failed to fetch '[^']*/` + executorFile + `'`), causeExecutorFetch,
		"the agent must be able to reach the scheduler: set --advertise to an address that it can"},
	{regexp.MustCompile(`Failed to fetch '[^']*/` + regexp.QuoteMeta(upload.FileName) + `'`), causeUploadFetch,
		"the agent must have room for the upload and be able to reach the scheduler: set --advertise to an address that it can"},
	{regexp.MustCompile(`Failed to fetch '`), "fetch-failed",
		"check the job's fetch, which the agent must be able to reach"},
	// The fetcher's own lines, above, are missing.
	{regexp.MustCompile(`Failed to fetch all URIs`), causeExecutorFetch,
		"the sandbox does not tell which: check that the agent's disk is not full, and that it can reach --advertise and the job's fetch"},
	{regexp.MustCompile(`Failed to run '[^']* pull `), scheduler.CauseImageNotPulled,
		"check the image's name, and that the agent can reach and log in to its registry"},
	{regexp.MustCompile(`CDI device|driver "cdi"|nvidia\.com/gpu=`), "no-gpu-runtime",
		"CDI needs Docker 25 or later and a spec from nvidia-ctk cdi generate on the agent"},
	{regexp.MustCompile(`could not select device driver|failed to discover GPU vendor`), "no-gpu-runtime",
		"install the NVIDIA Container Toolkit on the agent, or set its attribute gpu_runtime"},
	{regexp.MustCompile(`(?i)unknown (or invalid )?runtime`), "no-gpu-runtime",
		"register NVIDIA's runtime with the agent's Docker, or set its attribute gpu_runtime"},
	{regexp.MustCompile(`plugin "?nvidia-docker"? not found`), "no-gpu-runtime",
		"start nvidia-docker-plugin on the agent, or set its attribute gpu_runtime"},
	{regexp.MustCompile(`unsatisfied condition: cuda`), "driver-too-old",
		"upgrade the agent's driver, or use an image built for an older CUDA"},
	{regexp.MustCompile(`error gathering device information`), "no-device-node",
		"the device node is missing on the agent: check its driver and what it declares"},
	{regexp.MustCompile(`network \S+ not found`), causeNoNetwork,
		"create it on every agent with docker network create, or put the job on the host network"},
	{regexp.MustCompile(`port is already allocated|bind: address already in use`), "port-in-use",
		"a program that Mesos does not know of has this port: stop it, or take the port out of the agent's ports resource"},
	{regexp.MustCompile(`(?i)no command specified`), "no-command",
		"the image has no command, so give the job a cmd or args"},
	{unknownUser, causeLaunchFailed,
		"the scheduler's --user must be an account on the agent, and the job's user one in its image, or on the agent if Docker does not run it"},
	{regexp.MustCompile(`None of the enabled containerizers|[Cc]ontainerizer.*not (enabled|supported)`), causeLaunchFailed,
		"start the agent with --containerizers=docker,mesos"},
	{regexp.MustCompile(`Unsupported container image type`), causeLaunchFailed,
		"start the agent with --image_providers=docker, and with filesystem/linux and docker/runtime in --isolation"},
	{regexp.MustCompile(`Failed to find archive for image`), scheduler.CauseImageNotPulled,
		"check the image's name, or put it in the agent's --docker_registry folder with docker save"},
	{regexp.MustCompile(`Unexpected HTTP response '|Failed to perform 'curl'|BASIC Authorization|WWW-Authenticate|manifest MIME type`), scheduler.CauseImageNotPulled,
		"Mesos pulls this image itself: check its name, that the agent can reach its registry, that the agent's --docker_config " +
			"holds the login, and that the image has a Docker manifest and not only an OCI one"},
	{regexp.MustCompile(`in HOST_PATH volume does not exist`), causeLaunchFailed,
		"Mesos's containerizer creates no host path: create or share it on the agent, or list its parent in --host_path_volume_force_creation"},
	{regexp.MustCompile(`Failed to set RLMT_`), causeLaunchFailed,
		"lower the job's ulimits to what the agent may grant"},
	{regexp.MustCompile(`Failed to prepare mounts`), causeLaunchFailed,
		"check the job's volumes against the image's files and the agent's"},
	{regexp.MustCompile(`(?i)exec format error`), causeLaunchFailed,
		"the agent has another architecture: give it the attribute arch, and put that build of the executor beside this one"},
}

var (
	// logPrefix starts each line of Mesos's own log.
	logPrefix = regexp.MustCompile(`^([IWEF])\d{4,8} [\d:.]+ +\d+ [\w.]+:\d+\] (EXIT with status \d+: )?`)
	// noise is what Docker and Mesos's containerizer print around their errors.
	noise = regexp.MustCompile(`^(See|Run) 'docker|^WARNING: |^time=.*level=|^Usage:|^` + containerizerProgress)
	// neverStarted matches a last line with which Mesos gives up a launch that it reports as an executor's end.
	neverStarted = regexp.MustCompile(`(^|\n)Failed to (create executor directory.*No such user|prepare mounts: |set RLMT_|execute '[^']*/` +
		executorFile + `').*$`)
	// cutOff matches the last words of an executor that never had its task, for lack of a way to its agent.
	cutOff = regexp.MustCompile(tfmesospb.CutOff + `.*$`)
	// turnedAway matches the last words of an executor that never got its task.
	turnedAway = regexp.MustCompile(`(?:^|\n)tfmesos: ((?:cannot reach the agent \S+@|the agent \S+ hung up before it had registered).*)$`)
	// uploadSecret is the part of an upload's address that must stay out of the scheduler's log.
	uploadSecret = regexp.MustCompile(`/[0-9a-f]{64}/[0-9a-f]+(/` + regexp.QuoteMeta(upload.FileName) + `)`)
	// login and signature are the credentials in an address. The fetcher also keeps a query in its file's name.
	login     = regexp.MustCompile(`://[^/\s]*@`)
	signature = regexp.MustCompile(`(/[^\s?]*\?)[^\s']+`)
	// wrapping is what Mesos and Docker put before the words that matter.
	wrapping = regexp.MustCompile(`^(Failed to launch container: |docker: |Error response from daemon: )+`)
	pullText = regexp.MustCompile(`Failed to run '[^']* pull ([^']*)': [^;]*; stderr='(Error response from daemon: )?`)
)

// hideInAddresses removes what would let others fetch a job's files, since every user sees a reason.
func hideInAddresses(text string) string {
	text = login.ReplaceAllString(uploadSecret.ReplaceAllString(text, "$1"), "://"+hidden+"@")
	return signature.ReplaceAllString(text, "${1}"+hidden)
}

// diagnose puts the cause from the end of stderr into an Unexplained status.
func diagnose(status scheduler.Status, stderr string, cut bool) scheduler.Status {
	status.Unexplained = false
	status.Outcome.Reason, status.Outcome.Message = hideInAddresses(status.Outcome.Reason), hideInAddresses(status.Outcome.Message)
	lines := telling(hideInAddresses(stderr), cut)
	said, outcome := status.Outcome.Message, &status.Outcome
	if len(lines) > 0 {
		outcome.Message = strings.Join(lines, "\n")
	}
	if words := turnedAway.FindStringSubmatch(outcome.Message); words != nil {
		// The agent may also have died just then, so the task runs again.
		status.State, outcome.Cause, outcome.Reason = job.TaskLost, causeExecutorDied, firstLine(words[1])
		return status
	}
	if outcome.Cause == causeExecutorDied && neverStarted.MatchString(outcome.Message) {
		status.State, outcome.Cause = job.TaskFailed, causeLaunchFailed
	}
	// Mesos blames a dead executor for a sandbox that it could not make.
	if outcome.Cause == causeExecutorDied && (unknownUser.MatchString(said) || noSpace.MatchString(said)) {
		status.State, outcome.Cause, lines = job.TaskFailed, causeLaunchFailed, nil
	}
	if line := cutOff.FindString(outcome.Message); line != "" && (outcome.Cause == causeExecutorDied || outcome.Cause == causeLaunchFailed) {
		status.State, outcome.Cause, outcome.Reason = job.TaskFailed, causeNoNetwork, "the task could not be launched: "+firstLine(line)
	}
	if outcome.Cause != causeLaunchFailed {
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
	outcome.Reason = "the task could not be launched: " + strings.TrimSuffix(firstLine(line), ".") + fix
	if slices.Contains(notTheJobs, outcome.Cause) {
		status.State = job.TaskLost
	}
	return status
}

// telling returns the lines of stderr that may say what went wrong.
func telling(stderr string, cut bool) []string {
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
