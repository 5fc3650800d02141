package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// commitProject makes a repository with a script that counts on from the file in its output folder. It returns the folder and the commit.
func commitProject(t *testing.T, c *cluster) (dir, commit string) {
	dir = filepath.Join(c.dir, "project")
	script := exec.Command("bash", "-euc", `git init -q "$1" && cd "$1"
		echo 'echo "$1" >> $TFMESOS_OUTPUT_DIR/steps; echo first code: $(cat $TFMESOS_OUTPUT_DIR/steps)' > train.sh
		git add . && git -c user.name=test -c user.email=test@example.com commit -qm Train && git rev-parse HEAD`, "-", dir)
	out, err := script.Output()
	require.NoError(t, err)
	return dir, strings.TrimSpace(string(out))
}

func (s *server) runs(id string) []client.Run {
	var list client.RunList
	s.run("runs", id, "--output", "json").expect(0).decode(&list)
	return list.Runs
}

func TestARunIsRepeatedResumedAndShown(t *testing.T) {
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		if c.kind == onMesos {
			c.copying()
		}
		s := c.serve()
		dir, commit := commitProject(t, c)
		file := c.files(c.app("/other", "", 0).with("cmd", nil).with("args", []string{"sh", "train.sh", "{STEP}"}))[0]
		submit := []string{"submit", "--wait", "--idempotency-key", "build 7", "--id", "train", "--gpus", "1", "-e", "NOTE=a,b", "--set", "STEP=1", "--upload", dir, file}
		s.run(submit...).expect(0)
		s.stop(syscall.SIGKILL)
		s.restart()
		assert.Contains(t, s.run(submit...).expect(0).stdout.String(), "from commit "+commit)
		require.Len(t, s.runs("/train"), 1)
		first := s.runs("/train")[0]
		assert.Equal(t, &client.Git{Commit: commit}, first.Git)

		require.NoError(t, os.WriteFile(dir+"/train.sh", []byte("echo second code: $NOTE $1 $(ls $TFMESOS_OUTPUT_DIR)"), 0o600))
		assert.Contains(t, s.run("rerun", "/train", "--wait", "--upload", dir).expect(0).stdout.String(), "second code: a,b 1\n")
		assert.Contains(t, s.run("rerun", "/train", "--wait", "--run", first.Run[:6], "--resume", "--set", "STEP=2").expect(0).stdout.String(), "first code: 1 2\n")
		assert.Equal(t, "1\n", read(t, first.OutputDir, "steps"))
		runs := s.runs("/train")
		assert.Equal(t, []any{first.Run, true, first.Run}, []any{runs[0].ResumedFrom, runs[1].Git.Dirty, runs[2].Run})

		shown := filepath.Join(c.dir, "shown.json")
		require.NoError(t, os.WriteFile(shown, []byte(s.run("show", "/train").expect(0).stdout.String()), 0o600))
		assert.Contains(t, s.run("submit", "--wait", "--upload", dir, shown).expect(0).stdout.String(), "second code: a,b 2\n")
		assert.Len(t, s.result("/train", client.Succeeded).Tasks[0].GPUs, 1)
	})
}

func TestARerunHasItsImageThoughTheTagHasMoved(t *testing.T) {
	on(t, inContainers, agentGPUs{}, func(t *testing.T, c *cluster) {
		r, local := startRegistry(t, false), imageName("moving")
		pushed := r.push("moving:1")
		dockerSays(t, "tag", nonRootImage, local)
		t.Cleanup(func() { _ = exec.Command("docker", "rmi", "--force", local).Run() })
		s := c.serve()
		s.submit(c.app("/pushed", "cat /unique", 0).with("container.docker.image", pushed), c.app("/local", "id -u", 0).with("container.docker.image", local))
		digest := s.result("/pushed", client.Succeeded).Images[0].Digest
		assert.Contains(t, digest, r.host+"/moving@sha256:")
		assert.Equal(t, dockerSays(t, "image", "inspect", "--format", "{{.Id}}", local), s.result("/local", client.Succeeded).Images[0].Digest)
		unique := s.stdout("/pushed")

		t.Cleanup(func() { _ = exec.Command("docker", "rmi", "--force", digest).Run() })
		dockerSays(t, "rmi", "--force", pushed) // Mesos keeps its container
		r.push("moving:1")
		dockerSays(t, "tag", plainImage, local)
		assert.Contains(t, s.run("rerun", "--wait", "/pushed").expect(0).stdout.String(), unique)
		assert.Contains(t, s.run("rerun", "--wait", "/local").expect(0).stdout.String(), "4321\n")

		gone := s.run("rerun", "--wait", "--image", "sha256:"+strings.Repeat("0", 64), "--output", "json", "/local").expect(1).jobs()[0]
		assert.Contains(t, gone.Reason, "an id cannot be pulled")
	})
}

func TestWhatCIAndSbatchUsersAskFor(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses}, agentGPUs{}, func(t *testing.T, c *cluster) {
		s := c.serve()
		// Only the server warns of this one.
		files := c.files(c.app("/sound", "true", 0), c.app("/odd", "true", 0).with("acceptedResourceRoles", []string{"ml"}))
		assert.Contains(t, s.run("submit", "--strict", files[0], files[1]).expect(2).stderr.String(), "nothing was submitted")
		s.run("status", "/sound").expect(2)
		s.run("submit", "--strict", files[0]).expect(0)

		detach := []string{"run", "--detach", "--idempotency-key", "k", "--timeout", "1s", "--priority", "7", "-o", "json", "--", "sleep", "60"}
		slow := s.run(detach...).expect(0).jobs()[0]
		assert.Equal(t, []any{7, slow.Run}, []any{slow.Priority, s.run(detach...).expect(0).jobs()[0].Run})
		s.submit(c.app("/report", `test -d "$TFMESOS_INPUT_DIR"`, 0).with("dependencies", []string{slow.ID}).with("tfmesos.after", "any"))
		assert.False(t, s.result("/report", client.Succeeded).Tasks[0].StartedAt.Before(s.result(slow.ID, client.Failed).EndedAt))
	})
}
