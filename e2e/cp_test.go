package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

func TestCopyOutOfASandbox(t *testing.T) {
	t.Parallel()
	on(t, []string{onProcesses, onMesos}, agentGPUs{count: 1}, func(t *testing.T, c *cluster) {
		outside := scratch(t)
		require.NoError(t, os.WriteFile(outside+"/private", []byte("not the job's"), 0o644))
		s := c.serve()
		s.submit(c.app("/a", `cd "$MESOS_SANDBOX"; mkdir -p out/n/n/n out/empty odd; echo $TFMESOS_TASK_INDEX >'out/a b?#%.txt'; echo deep >out/n/n/n/n
			head -c 2500000 /dev/urandom >out/model; cp out/model "$TFMESOS_OUTPUT_DIR/model$TFMESOS_TASK_INDEX"; ln -s n/n/n/n out/latest
			cd odd; touch kept; mkfifo pipe; ln -s . self; ln -s `+outside+` folder; ln -s `+outside+`/private file`, 0).
			with("instances", 2).with("tfmesos.check", "off"))
		job := s.result("/a", client.Succeeded)
		cp := func(from, to string, more ...string) *process {
			return s.run(append([]string{"cp", "--task", "1", from, to}, more...)...)
		}

		cp("/a:out", ".").expect(0)
		assert.True(t, read(t, job.OutputDir, "model1") == read(t, c.dir, "out/model"))
		assert.Equal(t, "deep\ndeep\n", read(t, c.dir, "out/n/n/n/n")+read(t, c.dir, "out/latest"))
		assert.DirExists(t, filepath.Join(c.dir, "out/empty"))
		assert.Equal(t, "1\n", cp("a:/mnt/mesos/sandbox/out/a b?#%.txt", "-").expect(0).stdout.String())

		var result struct {
			Files   int
			LeftOut []string
		}
		cp("/a:odd", "got", "--output", "json").expect(1).decode(&result)
		assert.Equal(t, 1, result.Files)
		assert.Len(t, result.LeftOut, 4)
		got, err := filepath.Glob(c.dir + "/got/*")
		require.NoError(t, err)
		assert.Equal(t, []string{c.dir + "/got/kept"}, got)
		cp("/a:", ".").expect(1)
		assert.FileExists(t, filepath.Join(c.dir, "sandbox/stdout"))

		for from, says := range map[string]string{
			"/a:../latest/stdout": "out of the sandbox", "/a:" + outside: "out of the sandbox", "/a:odd/folder/private": "out of the sandbox",
			"/a:odd/file": "the sandbox", "/a:odd/pipe": "neither a file nor a folder", "/a:none": `has no "none"`, "/a:model": "nor has its output folder", "/b:x": `no job "/b"`,
		} {
			assert.Contains(t, cp(from, "refused").expect(2).stderr.String(), says, from)
			assert.NoFileExists(t, filepath.Join(c.dir, "refused"))
		}
		assert.Contains(t, s.run("cp", "/a:out", ".").expect(2).stderr.String(), "choose one with --task")
	})
}
