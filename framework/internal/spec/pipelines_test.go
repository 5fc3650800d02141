package spec_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

func byID(result spec.Result) map[string]job.Spec {
	jobs := map[string]job.Spec{}
	for _, s := range result.Jobs {
		jobs[s.ID] = s
	}
	return jobs
}

func TestAGroupsEnvAndSettingsAreItsJobsDefaults(t *testing.T) {
	result := accept(t, `{"id": "g", "env": {"A": "outer", "B": "outer"}, "tfmesos": {"retries": 2, "timeout": "1h", "rolloutTimeout": "1m"},
		"apps": [
			{"id": "own", "cmd": "true", "env": {"A": "own"}, "tfmesos": {"retries": 5}},
			{"id": "serve", "cmd": "true", "tfmesos": {"restart": "always"}}],
		"groups": [{"id": "in", "env": {"B": "inner"}, "apps": [{"id": "plain", "cmd": "true"}]}]}`)
	assert.Empty(t, result.Warnings, "a default that does not apply to a job is no mistake")
	jobs := byID(result)
	own, plain, serve := jobs["/g/own"], jobs["/g/in/plain"], jobs["/g/serve"]
	assert.Equal(t, []any{map[string]string{"A": "own", "B": "outer"}, 5, 3600}, []any{own.Roles[0].Env, own.Retries, own.TimeoutSeconds})
	assert.Equal(t, []any{map[string]string{"A": "outer", "B": "inner"}, 2}, []any{plain.Roles[0].Env, plain.Retries})
	assert.Equal(t, []any{true, 0, time.Minute}, []any{serve.IsService(), serve.TimeoutSeconds, serve.RolloutTimeout()})
}

func TestAMistakeInADefaultIsToldOnceAndWhereItStands(t *testing.T) {
	const apps = `"apps": [{"id": "a", "cmd": "true"}, {"id": "b", "cmd": "true"}]}`
	refusedOnce(t, []mistake{
		{`{"id": "g", "tfmesos": {"retrys": 2}, ` + apps, "tfmesos.retrys", `did you mean "retries"?`},
		{`{"id": "g", "env": [], ` + apps, "env", "object"},
		{`{"id": "g", "timeout": "1h", ` + apps, "timeout", "tfmesos"},
	})
}

func TestADependencyMayNameARun(t *testing.T) {
	s := accept(t, app(`"dependencies": ["/train@82f0", "data", "/a@77"]`)).Jobs[0]
	assert.Equal(t, []string{"/a", "/data", "/train"}, s.Dependencies)
	assert.Equal(t, map[string]string{"/a": "77", "/train": "82f0"}, s.Pinned)
	refusedOnce(t, []mistake{
		{app(`"dependencies": ["/train@"]`), "dependencies[0]", "does not end in a run's id"},
		{app(`"dependencies": ["/train@82f0", "/train"]`), "dependencies[1]", "another run of /train"},
		{`{"groups": [{"id": "g", "apps": [{"id": "x", "cmd": "true"}]}], "apps": [` + app(`"dependencies": ["/g@82f0"]`) + `]}`, "apps[0].dependencies[0]", `"/g/x@RUN"`},
	})
}

func TestAPrefixMovesJobsAndTheDependenciesAmongThem(t *testing.T) {
	file := `{"id": "g", "apps": [{"id": "a", "cmd": "true"},
		{"id": "b", "cmd": "true", "dependencies": ["/g/a", "beside", "/shared", "/sent-along", "old@82f0"]}]}`
	result, err := spec.Submission{Name: "job.json", Data: []byte(file), Overrides: spec.Overrides{Prefix: "/mon", Prefixed: []string{"/sent-along"}}}.Parse()
	require.NoError(t, err)
	assert.Equal(t, []string{"/g/old", "/mon/g/a", "/mon/g/beside", "/mon/sent-along", "/shared"}, byID(result)["/mon/g/b"].Dependencies)
}

func TestPairNeedsAPartnerForEachExperiment(t *testing.T) {
	pipeline := func(settings string) string {
		return `{"apps": [{"id": "data", "cmd": "true", "tfmesos": {"sweep": {"DAY": ["mon", "tue"], "N": [1, 2]}}}, ` +
			app(`"dependencies": ["data"], "tfmesos": {`+settings+`}`) + `]}`
	}
	for settings, names := range map[string][]string{
		`"pair": true, "sweep": {"DAY": ["mon"], "LR": [1]}`:   {"DAY", "LR"},
		`"pair": ["DAY"], "sweep": {"DAY": ["mon"], "N": [7]}`: {"DAY"},
		`"pair": false, "sweep": {"DAY": ["wed"]}`:             nil,
	} {
		assert.Equal(t, names, byID(accept(t, pipeline(settings)))["/a"].Pair, settings)
	}
	refusedOnce(t, []mistake{
		{pipeline(`"pair": true, "sweep": {"DAY": ["mon", "wed"]}`), "apps[1].tfmesos.pair", `DAY="wed"`},
		{pipeline(`"pair": ["DAI"], "sweep": {"DAY": ["mon"]}`), "apps[1].tfmesos.pair[0]", `no parameter or variable "DAI"`},
		{`{"tfmesos": {"pair": ["DAY", "DAI"]},` + pipeline(`"array": 2`)[1:], "tfmesos.pair[1]", `no parameter or variable "DAI"`},
		{pipeline(`"pair": true, "sweep": {"DAYS": ["mon", "tue"]}`), "apps[1].tfmesos.pair", "/data"},
	})
	warnedOnce(t, []mistake{
		{app(`"tfmesos": {"pair": true, "array": 2}`), "tfmesos.pair", `no "dependencies"`},
		{app(`"tfmesos": {"rolloutTimeout": "1m"}`), "tfmesos.rolloutTimeout", "no service"},
	})
}
