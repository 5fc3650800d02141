package control_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestASweepWhoseOutputWasDeletedCanBeRetried(t *testing.T) {
	r := newRig(t)
	spec := job.Spec{ID: "/sweep", Sweep: &job.Sweep{Sets: make([][]job.Param, 2)}, Roles: []job.Role{{Name: "worker", Instances: 1}}}
	list, err := r.Submit(auth.Operator, "file", []job.Spec{spec}, control.Mode{}, nil)
	require.NoError(t, err)
	require.NoError(t, r.kill("/sweep"))
	require.NoError(t, os.RemoveAll(list.Jobs[0].OutputDir))

	list, err = r.Retry(auth.Operator, control.Retry{IDs: []string{"/sweep"}}, nil)
	require.NoError(t, err)
	assert.DirExists(t, list.Jobs[0].Experiments[1].OutputDir)
}

func mode(t *testing.T, dir string) os.FileMode {
	info, err := os.Stat(dir)
	require.NoError(t, err)
	return info.Mode() &^ os.ModeDir
}

func TestFoldersThatWereOpenToAllAreClosedOnceTheirRunsHaveEnded(t *testing.T) {
	root := t.TempDir()
	run := func(name string, result *job.Result) *job.Run {
		return &job.Run{Submission: name, OutputDir: filepath.Join(root, name+".20260102-030405.0123456789ab"), Result: result}
	}
	ended, live, pruned, experiment := run("ended", &job.Result{}), run("live", nil), run("pruned", nil), run("sweep", &job.Result{})
	experiment.Spec.Sweep, experiment.OutputDir = &job.Sweep{}, filepath.Join(experiment.OutputDir, "0")
	other := &job.Run{OutputDir: filepath.Join(root, "not-a-run")}
	_, err := control.Folders{Dir: root, Open: true}.Make([]*job.Run{ended, live, pruned, experiment, other}, nil)
	require.NoError(t, err)

	require.NoError(t, control.Folders{Dir: root}.CloseOld([]*job.Run{ended, live, experiment}))
	for _, dir := range []string{ended.OutputDir, pruned.OutputDir, filepath.Dir(experiment.OutputDir)} {
		assert.Zero(t, mode(t, dir)&0o007, dir)
	}
	for _, dir := range []string{live.OutputDir, other.OutputDir} {
		assert.Equal(t, 0o777|os.ModeSticky, mode(t, dir))
	}
}

func TestALinkInPlaceOfAnOutputFolderIsNotFollowed(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	before, file := mode(t, elsewhere), filepath.Join(elsewhere, "file")
	run := &job.Run{OutputDir: filepath.Join(root, "a"), Spec: job.Spec{Roles: []job.Role{{Account: &job.Account{IDs: "4321:4321"}}}}}
	require.NoError(t, errors.Join(os.Symlink(elsewhere, run.OutputDir), os.WriteFile(file, nil, 0o600)))
	_, err := control.Folders{Dir: root}.Make([]*job.Run{run}, nil)
	require.Error(t, err)
	assert.Equal(t, before, mode(t, elsewhere))
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.EqualValues(t, os.Geteuid(), info.Sys().(*syscall.Stat_t).Uid)
}

func TestAClosedRootGuardsNoFolderUnderAnEarlierOne(t *testing.T) {
	folders := control.Folders{Dir: filepath.Join(t.TempDir(), "new"), Private: true}
	inside, outside := &job.Run{OutputDir: filepath.Join(folders.Dir, "a")}, &job.Run{OutputDir: filepath.Join(t.TempDir(), "a")}
	_, err := folders.Make([]*job.Run{inside, outside, {OutputDir: filepath.Join(t.TempDir(), "gone", "a")}}, nil)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), mode(t, folders.Dir))
	assert.Equal(t, 0o777|os.ModeSticky, mode(t, inside.OutputDir))
	assert.Zero(t, mode(t, outside.OutputDir)&0o007)
}

func TestALiveRunsFolderIsClosedWhereThatShutsNoTaskOut(t *testing.T) {
	for name, c := range map[string]struct {
		embedded bool
		account  *job.Account
	}{"on the embedded cluster": {embedded: true}, "with an account": {account: &job.Account{IDs: fmt.Sprintf("%d:%d", os.Geteuid(), os.Getegid())}}} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			run := &job.Run{OutputDir: filepath.Join(root, "a.20260102-030405.0123456789ab"), Spec: job.Spec{Roles: []job.Role{{Account: c.account}}}}
			_, err := control.Folders{Dir: root, Open: true}.Make([]*job.Run{run}, nil)
			require.NoError(t, err)
			require.NoError(t, control.Folders{Dir: root, Embedded: c.embedded}.CloseOld([]*job.Run{run}))
			assert.Zero(t, mode(t, run.OutputDir)&0o007)
		})
	}
}

func TestAUsersFilesPassToTheirNewAccount(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	owner := func(path string) string {
		info, err := os.Stat(path)
		require.NoError(t, err)
		stat := info.Sys().(*syscall.Stat_t)
		return fmt.Sprintf("%d:%d", stat.Uid, stat.Gid)
	}
	folders := control.Folders{Dir: t.TempDir(), Keyring: auth.NewKeyring("")}
	run := &job.Run{
		OutputDir: filepath.Join(folders.Dir, "a.20260102-030405.0123456789ab"), Result: &job.Result{},
		Spec: job.Spec{Owner: "bo", Roles: []job.Role{{}}},
	}
	_, err := control.Folders{Dir: folders.Dir, Open: true}.Make([]*job.Run{run}, nil)
	require.NoError(t, err)
	checkpoint, outside := filepath.Join(run.OutputDir, "steps", "1"), filepath.Join(folders.Dir, "outside")
	require.NoError(t, errors.Join(
		os.Mkdir(filepath.Dir(checkpoint), 0o700), os.WriteFile(checkpoint, nil, 0o600), os.WriteFile(outside, nil, 0o600),
		os.Link(outside, filepath.Join(run.OutputDir, "hard")), os.Symlink(outside, filepath.Join(run.OutputDir, "soft")),
	))
	before := owner(outside)

	require.NoError(t, folders.CloseOld([]*job.Run{run}))
	assert.Equal(t, auth.PrivateAccount("bo").IDs, owner(checkpoint), "for a job that depends on it")
	assert.Equal(t, auth.PrivateAccount("bo").IDs, owner(filepath.Dir(checkpoint)))

	run.Spec.Roles[0].Account = &job.Account{IDs: "4321:4321"}
	_, err = folders.Make([]*job.Run{run}, nil)
	require.NoError(t, err)
	assert.Equal(t, "4321:4321", owner(checkpoint), "for a retry, or a restart")
	assert.Equal(t, before, owner(outside))
}
