package spec_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
	"github.com/tfmesos/tfmesos/framework/internal/store"
	"github.com/tfmesos/tfmesos/framework/internal/view"
)

// checkWritten is part of checkOutcome, and so holds for every file that a property test or a fuzzer finds.
func checkWritten(t require.TestingT, j job.Spec) {
	written := string(spec.Write(&j, spec.Settings{}))
	require.Equal(t, []job.Spec{j}, accept(t, written).Jobs, "show prints the same job: %s", written)
}

func TestEveryFieldSurvivesBeingWritten(t *testing.T) {
	for kind, file := range kindsOfJob() {
		for _, f := range schemaFields(t, "app", file) {
			for _, values := range f.samples(t) {
				for _, value := range values {
					if result, err := spec.Parse("job.json", []byte(toJSON(t, f.in(value)))); err == nil && (!f.repeated || kind == "a gang") {
						checkWritten(t, result.Jobs[0])
					}
				}
			}
		}
	}
	swappedPorts := `{"id": "a", "networks": [{"mode": "container/bridge"}], "healthChecks": [{"port": 81}], "container": {"docker": {"image": "nvcr.io/tf"},
		"portMappings": [{"containerPort": 80, "hostPort": 81}, {"containerPort": 81, "hostPort": 80}]}}`
	secrets := `{"id": "a", "cmd": "t", "secrets": {"k": {"source": "/v/key"}}, "env": {"K": {"secret": "k"}},
		"container": {"type": "MESOS", "volumes": [{"containerPath": "key", "secret": "k"}]}}`
	for _, file := range []string{strings.Replace(everyField, ", {}]", "]", 1), gangSweep, fullBatch, fullECS, multiNode, swappedPorts, secrets} {
		for _, j := range accept(t, file).Jobs {
			checkWritten(t, j)
		}
	}
}

func TestAWrittenJobIsTheSameUnderTheSettingsAndFlagsThatMadeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(label string, options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
		sub := spec.Submission{Name: "job.json", Data: []byte(`{"id": "a", "args": ["t", "{A}", "{B}"], ` +
			pick("container", ``, `"container": {"type": "MESOS"},`, `"gpus": 1, "container": {"docker": {"image": "nvcr.io/tf"}},`) +
			`"tfmesos": {"parameters": {"A": 1, "B": "{C}"}` + pick("sweep", ``, `, "sweep": {"C": [1, 2, 1], "A": [3, 4]}`, `, "sweep": [{"C": 1}, {}, {"A": 5}]`) +
			pick("array", ``, `, "array": 2`) + pick("roles", ``, `, "roles": {"worker": {}, "ps": {"args": ["{B}"]}}`) + `}}`)}
		sub.Flags.Set = rapid.SliceOfN(rapid.SampledFrom([]string{"B=x", "B=", "D=007"}), 0, 3).Draw(t, "set")
		sub.Settings = spec.Settings{
			DefaultImage: pick("image", "", "tf"), Volumes: []job.Volume{{HostPath: "/data", ContainerPath: "/data"}},
			Parameters: []job.Parameter{{Key: pick("key", "shm-size", "label"), Value: "1g"}, {Key: "env", Value: "B=y"}},
		}
		first, err := sub.Parse()
		require.NoError(t, err)
		again, err := parseWith(spec.Write(&first.Jobs[0], sub.Settings), sub.Settings)
		require.NoError(t, err)
		require.Equal(t, first.Jobs, again.Jobs)
	})
}

func TestAWrittenJobIsShort(t *testing.T) {
	const file = `{"id": "/a", "args": ["t", "{LR}"], "gpus": 1, "tfmesos": {"sweep": {"LR": ["0.1", "0.2"], "BS": ["8", "16"]}, "array": 50}}`
	assert.JSONEq(t, file, string(spec.Write(&accept(t, file).Jobs[0], spec.Settings{})))
}

func TestTheRunsOfEachFormatOfTheStoreAreWritten(t *testing.T) {
	files, _ := filepath.Glob("../store/testdata/format*.db")
	require.NotEmpty(t, files)
	for _, file := range files {
		dir := t.TempDir()
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, store.FileName), data, 0o600))
		opened, stored, err := store.Open(dir)
		require.NoError(t, err)
		require.NoError(t, opened.Close())
		for _, j := range view.NewRecords(stored).Jobs() {
			want := spec.Of(j.Runs)
			got := accept(t, string(spec.Write(&want, spec.Settings{}))).Jobs[0]
			// No file gives these, and older formats have no Threads.
			got.Owner, got.Definition, got.SharedOutput, got.Upload = want.Owner, want.Definition, want.SharedOutput, want.Upload
			for i := range got.Roles {
				got.Roles[i].Threads = min(got.Roles[i].Threads, want.Roles[i].Threads)
			}
			assert.Equal(t, want, got, file)
		}
	}
}

// commands returns the args of each run that a job would make, and its variable LR.
func commands(j job.Spec) (all []string) {
	for _, set := range cmp.Or(j.Sweep, &job.Sweep{Sets: [][]job.Param{nil}}).Sets {
		run := &job.Run{Spec: j, Params: set, Tasks: j.NewTasks()}
		_, args := job.Command(run, run.Tasks[0])
		all = append(all, strings.Join(args, " ")+" LR="+job.Environment(run, run.Tasks[0], &job.Attempt{})["LR"])
	}
	return all
}

func TestOverride(t *testing.T) {
	const file, grid = `{"id": "a", "args": ["{LR}", "{BS}"], "tfmesos": {"parameters": {"LR": 1, "BS": 8}}}`, `{"LR": [1, 2], "BS": [8, 16]}`
	for name, c := range map[string]struct {
		sweep, set string
		keepAll    bool
		want       []string
	}{
		"a default":               {"", "LR=3", false, []string{"3 8 LR=3"}},
		"several values":          {"", "LR=3 LR=4", false, []string{"3 8 LR=3", "4 8 LR=4"}},
		"a default of a sweep":    {`{"LR": [1, 2]}`, "BS=4", false, []string{"1 4 LR=1", "2 4 LR=2"}},
		"a parameter of a sweep":  {grid, "LR=3", false, []string{"3 8 LR=3", "3 16 LR=3"}},
		"with other values":       {grid, "LR=3 LR=4", false, []string{"3 8 LR=3", "4 8 LR=4", "3 16 LR=3", "4 16 LR=4"}},
		"each experiment":         {grid, "LR=3", true, []string{"3 8 LR=3", "3 16 LR=3", "3 8 LR=3", "3 16 LR=3"}},
		"repeats that were meant": {`[{"LR": 1}, {"LR": 1}]`, "BS=4", false, []string{"1 4 LR=1", "1 4 LR=1"}},
	} {
		sub := spec.Submission{Name: "job.json", Data: []byte(file)}
		if c.sweep != "" {
			sub.Flags.File = &sweep.File{Name: "sweep.json", Data: []byte(c.sweep)}
		}
		read, err := sub.Parse()
		require.NoError(t, err)
		before := toJSON(t, read.Jobs[0])
		changed, warnings, err := spec.Override(read.Jobs[0], strings.Fields(c.set), c.keepAll)
		require.NoError(t, err, name)
		assert.Equal(t, c.want, commands(changed), name)
		assert.Empty(t, warnings, name)
		assert.JSONEq(t, before, toJSON(t, read.Jobs[0]), "the stored job stays as it is")
		checkWritten(t, changed)
	}

	j := accept(t, `{"id": "a", "args": ["--lr=1"], "env": {"LR": 1}}`).Jobs[0]
	_, warnings, _ := spec.Override(j, []string{"LR=2"}, false)
	assert.Contains(t, strings.Join(warnings, ""), "not its old value in the job's args")
	for set, problem := range map[string]string{"LR": "has no value", "TF_CONFIG=1": "keeps the name"} {
		_, _, err := spec.Override(j, []string{set}, false)
		assert.ErrorContains(t, err, problem)
	}
}

func TestAnExperimentAloneGetsWhatItGotInItsSweep(t *testing.T) {
	j := accept(t, `{"id": "a", "args": ["{LR}", "{TFMESOS_ARRAY_INDEX}"], "tfmesos": {"sweep": {"LR": [1, 2]}, "array": 2, "batchVariables": true}}`).Jobs[0]
	run := &job.Run{Spec: j, Experiment: 3, Params: j.Sweep.Sets[3], Tasks: j.NewTasks()}
	alone, err := spec.OfExperiment(run)
	require.NoError(t, err)
	assert.Equal(t, []string{"2 1 LR=2"}, commands(alone))
	assert.Subset(t, job.Environment(run, run.Tasks[0], &job.Attempt{}), alone.Roles[0].Env)
	assert.Subset(t, alone.Roles[0].Env, map[string]string{"TFMESOS_EXPERIMENT": "3", "AWS_BATCH_JOB_ARRAY_INDEX": "1"})
	checkWritten(t, alone)
}

func TestOverridesTakeThePlaceOfAFilesFields(t *testing.T) {
	overrides := spec.Overrides{ID: "b", GPUs: new(2), Env: map[string]string{"A": "x"}}
	for file, means := range map[string]string{
		`{"cmd": "t"}`: `{"id": "b", "cmd": "t", "gpus": 2, "env": {"A": "x"}}`,
		`{"id": "g", "apps": [{"id": "a", "cmd": "t", "gpus": 1, "env": {"A": 1, "B": 2}}]}`: `{"id": "b", "cmd": "t", "gpus": 2, "env": {"A": "x", "B": 2}}`,
		`{"id": "a", "cmd": "t", "tfmesos": {"roles": {"worker": {"gpus": 1, "env": {"A": 1}}, "ps": {}, "board": {"gpus": 0}}}}`: `{"id": "b", "cmd": "t",
			"env": {"A": "x"}, "tfmesos": {"roles": {"worker": {"gpus": 2}, "ps": {}, "board": {}}}}`,
	} {
		read, err := spec.Submission{Name: "job.json", Data: []byte(file), Overrides: overrides}.Parse()
		require.NoError(t, err)
		assert.Equal(t, accept(t, means).Jobs, read.Jobs)
	}
	read, err := spec.Submission{Name: "job.json", Data: []byte(fullBatch), Overrides: overrides}.Parse()
	require.NoError(t, err)
	assert.Equal(t, []any{"/b", 2, "x"}, []any{read.Jobs[0].ID, read.Jobs[0].Roles[0].GPUs, read.Jobs[0].Roles[0].Env["A"]})
	_, err = spec.Submission{Name: "job.json", Data: []byte("[" + app("") + "," + app("") + "]"), Overrides: overrides}.Parse()
	assert.ErrorContains(t, err, "second job")
}
