package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/sirupsen/logrus"

	"github.com/tfmesos/tfmesos/framework/internal/embedded/protocol"
	pb "github.com/tfmesos/tfmesos/proto"
)

const (
	// ClusterLabel is the Docker label that names the cluster a container belongs to.
	ClusterLabel = "org.tfmesos.embedded.cluster"

	inspectInterval = 500 * time.Millisecond
	removeInterval  = 100 * time.Millisecond
	engineTimeout   = 30 * time.Second
)

var goneOrGoing = regexp.MustCompile("No such container|is already in progress")

// Docker runs executors through the docker command, as Mesos's Docker containerizer does.
type Docker struct {
	Cluster string // the value of ClusterLabel
	Log     logrus.FieldLogger
}

// CheckEngine returns nil if a Docker engine answers, and otherwise the cause and its fix.
func CheckEngine(ctx context.Context) error {
	if _, err := exec.LookPath("docker"); err != nil {
		return errors.New("there is no docker command on PATH: install Docker Engine")
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	_, err := output(dockerCommand(ctx, "version", "--format", "{{.Server.Version}}"))
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return fmt.Errorf("the Docker engine did not answer (%w): restart it, or check DOCKER_HOST", ctx.Err())
	}
	cause := err.Error()
	if failed, ok := errors.AsType[*commandError](err); ok {
		cause = strings.TrimSpace(failed.stderr)
	}
	if strings.Contains(cause, "permission denied") {
		return fmt.Errorf("this user may not use Docker (%s): join the group docker and log in again", cause)
	}
	return fmt.Errorf("no Docker engine answers (%s): start it, or check DOCKER_HOST", cause)
}

// Sweep removes every container of this cluster, running or not.
func (d Docker) Sweep() error {
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	var removeErr error
	for {
		listing, err := output(dockerCommand(ctx, "ps", "--all", "--quiet", "--filter", "label="+ClusterLabel+"="+d.Cluster))
		if err != nil {
			return errors.Join(removeErr, err)
		}
		if listing == "" {
			return nil
		}
		// The next listing decides: removal also fails if it is already under way.
		if removeErr = remove(ctx, strings.Fields(listing)...); removeErr != nil {
			time.Sleep(removeInterval)
		}
	}
}

// Run implements Containerizer.
func (d Docker) Run(ctx context.Context, spec Spec) (Termination, error) {
	image, err := pull(ctx, spec)
	if ctx.Err() != nil {
		return Unknown("Container destroyed while pulling image"), nil
	} else if err != nil {
		return Termination{}, err
	}

	hostDir := spec.Sandbox.Dir
	if strings.Contains(hostDir, ":") { // which would split the argument of -v
		hostDir = filepath.Join(os.TempDir(), containerName(spec))
		if err := os.Symlink(spec.Sandbox.Dir, hostDir); err != nil {
			return Termination{}, err
		}
		defer os.Remove(hostDir)
	}
	args, err := runArgs(spec, hostDir, ClusterLabel+"="+d.Cluster)
	if err != nil {
		return Termination{}, err
	}
	// As on an agent whose --docker is the executor.
	args = slices.Insert(args, 1, append(image.Options(spec.Container.Docker.Image), image.MountTimedLogs(hostDir, args)...)...)
	// The client relays the output to the sandbox. The engine's own copy would be unbounded, and nothing would read it.
	if !slices.ContainsFunc(spec.Container.Docker.Parameters, func(p mesos.Parameter) bool { return p.Key == "log-driver" || p.Key == "log-opt" }) {
		args = slices.Insert(args, 1, "--log-driver=none")
	}
	// With --rm, the engine removes the container even if this process has been killed by then.
	client := dockerCommand(context.WithoutCancel(ctx), slices.Insert(args, 1, "--rm")...)
	client.Env = append(client.Environ(), credentialVariable+"="+spec.Env[credentialVariable])
	client.Stdout, client.Stderr = spec.Sandbox.Stdout, spec.Sandbox.Stderr
	if err := client.Start(); err != nil {
		return Termination{}, protocol.Errorf("Failed to create subprocess 'docker': %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = client.Wait() // the outcome is in ProcessState
	}()

	started := watch(ctx, spec, exited)
	d.destroy(containerName(spec), client, exited)
	switch {
	case ctx.Err() != nil:
		return Unknown("Container killed"), nil
	case started:
		return Unknown("Container terminated"), nil
	case client.ProcessState == nil || client.ProcessState.Success():
		return Termination{}, protocol.Errorf("Unable to get executor pid after launch")
	default:
		return Termination{}, protocol.Errorf("Container %s", describe(client.ProcessState.Sys().(syscall.WaitStatus)))
	}
}

// watch waits until the client exits or ctx ends, and reports whether the
// container was ever seen to run. Mesos calls it a failed launch if not.
func watch(ctx context.Context, spec Spec, exited <-chan struct{}) (started bool) {
	for inspect := time.Tick(inspectInterval); ; {
		select {
		case <-exited:
			return started || spec.Registered()
		case <-ctx.Done():
			return started || spec.Registered()
		case <-inspect:
			if started = spec.Registered() || isRunning(ctx, containerName(spec)); started {
				inspect = nil
			}
		}
	}
}

func isRunning(ctx context.Context, name string) bool {
	state, err := output(dockerCommand(ctx, "container", "inspect", "--format", "{{.State.Running}}", name))
	return err == nil && state == "true"
}

// destroy removes a container and waits for its client. While the client lives,
// the container may have yet to be created, so one removal is not enough.
func (d Docker) destroy(name string, client *exec.Cmd, exited <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = client.Process.Kill() })()
	for done := false; !done; {
		select {
		case <-exited:
			done = true
		case <-time.After(removeInterval):
		}
		if err := remove(ctx, name); err != nil && done && !goneOrGoing.MatchString(err.Error()) {
			d.Log.WithError(err).Warn("Could not remove a container")
		}
	}
}

func remove(ctx context.Context, containers ...string) error {
	_, err := output(dockerCommand(ctx, append([]string{"rm", "--force", "--volumes"}, containers...)...))
	return err
}

// pull sees that the engine has the image, and describes it.
func pull(ctx context.Context, spec Spec) (none pb.InspectedImage, err error) {
	image := spec.Container.Docker.Image
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	if strings.HasPrefix(image, "-") {
		return none, protocol.Errorf("Invalid image name '%s'", image)
	}
	inspect := func() (inspected pb.InspectedImage, err error) {
		text, err := output(dockerCommand(ctx, "image", "inspect", "--format", "{{json .}}", image))
		if err == nil {
			err = json.Unmarshal([]byte(text), &inspected)
		}
		return inspected, err
	}
	if !spec.Container.Docker.GetForcePullImage() {
		if inspected, err := inspect(); err == nil || IsShortage(err) {
			return inspected, err
		}
	}

	cmd := dockerCommand(ctx, "pull", image)
	if why := pb.WhyNotPulled(image); why != "" { // as on an agent whose --docker is the executor
		const exitCode1 = 1 << 8
		return none, &commandError{cmd.Args, exitCode1, why}
	}
	// Credentials fetched into the sandbox win over the user's own. The user's
	// configuration also names the engine, which must stay the same.
	config := filepath.Join(spec.Sandbox.Dir, ".docker")
	if exists(filepath.Join(config, "config.json")) || exists(filepath.Join(spec.Sandbox.Dir, ".dockercfg")) {
		cmd.Env = append(os.Environ(), "HOME="+spec.Sandbox.Dir, "DOCKER_CONFIG="+config)
		if host, err := output(dockerCommand(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")); err == nil {
			cmd.Env = append(cmd.Env, "DOCKER_HOST="+host, "DOCKER_CONTEXT=")
		}
	}
	if _, err := output(cmd); err != nil {
		return none, err
	}
	return inspect()
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// dockerCommand returns a client in a session of its own, out of reach of the terminal's signals.
func dockerCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // with its helpers
	cmd.WaitDelay = engineTimeout
	return cmd
}

type commandError struct {
	args   []string
	status syscall.WaitStatus
	stderr string
}

func (e *commandError) Error() string {
	return fmt.Sprintf("Failed to run '%s': %s; stderr='%s'", strings.Join(e.args, " "), describe(e.status), e.stderr)
}

// output runs cmd and returns its trimmed standard output.
func output(cmd *exec.Cmd) (string, error) {
	stdout, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", &commandError{cmd.Args, exit.Sys().(syscall.WaitStatus), string(exit.Stderr)}
	}
	return strings.TrimSpace(string(stdout)), err
}
