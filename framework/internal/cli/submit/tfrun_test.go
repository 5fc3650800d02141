package submit

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTfrunsShellLine(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("good.json", nil, 0o644))
	for _, test := range []struct {
		extra, command, prints string
		code                   int
	}{
		{`{}`, `A=x; echo ${{A}} # done`, "x\n", 0},
		{`{}`, `A=x; echo ${A} '{"a": {"b": 1}}'`, `x {"a": {"b": 1}}` + "\n", 0},
		{`{}`, `ls good.*`, "good.json\n", 0},
		{"\ufeff" + `{"initializer": "echo a; exit 4", "finalizer": null, "other": 1}`, "echo b", "a\n", 4},
		{`{"finalizer": "echo c"}`, "echo b; exit 5 # done", "b\nc\n", 5},
		{`{"finalizer": "exit 6"}`, "true", "", 6},
	} {
		require.NoError(t, os.WriteFile("extra.json", []byte(test.extra), 0o644))
		made, err := tfrunOptions{worker: tfrunRole{count: 1, cpus: 1}, extraConfig: "extra.json"}.job([]string{test.command}, func(string) bool { return false })
		require.NoError(t, err)
		shell := exec.Command("/bin/sh", "-c", made.Cmd)
		shell.Dir, shell.Env = t.TempDir(), os.Environ()
		for name, value := range made.Env {
			shell.Env = append(shell.Env, name+"="+value)
		}
		out, _ := shell.CombinedOutput()
		assert.Equal(t, test.prints, string(out), test.command)
		assert.Equal(t, test.code, shell.ProcessState.ExitCode(), test.command)
	}
}
