package spec_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/scheduler"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// oddValues are tried in any field, beside those that suit it.
var oddValues = []any{nil, "", " ", "it's \"a\" <b>\n\x1b$HOME {x}", "héllo 你好", 0, 0.5, []any{}, []any{object{}}, object{}}

// often has the fields that checkAsWritten looks at, with more values that suit them.
var often = map[string][]any{
	"gpus": nil, "cpus": nil, "mem": nil, "user": nil,
	"env":                         {object{"PORT": 7777, "NV_GPU": "0"}, object{"HOST": "a b", "A": ""}},
	"tfmesos.roles":               {object{"worker": object{"instances": 2, "env": object{"A": "b"}}, "ps": object{}}},
	"container.docker.parameters": {[]any{object{"key": "env", "value": "PORT=8888"}}, []any{object{"key": "env", "value": "stack=9"}}},
}

// overlay returns base with the values of top, object by object.
func overlay(base, top any) any {
	under, baseIsObject := base.(object)
	over, topIsObject := top.(object)
	if !baseIsObject || !topIsObject {
		return top
	}
	all := maps.Clone(under)
	for key, value := range over {
		all[key] = overlay(under[key], value)
	}
	return all
}

// acceptedFile changes a plain job many times, and keeps each change that leaves it valid.
func acceptedFile(t *rapid.T, fields []field, samples [][]any) (object, spec.Result) {
	kinds := kindsOfJob()
	file := kinds[rapid.SampledFrom(slices.Sorted(maps.Keys(kinds))).Draw(t, "kind")]
	result := accept(t, toJSON(t, file))
	for range 12 {
		i := int(rapid.Uint64().Draw(t, "field") * 0x9e3779b97f4a7c15 >> 32 % uint64(len(fields))) // evenly, where rapid prefers small numbers
		values := oddValues
		if len(samples[i]) > 0 && rapid.Bool().Draw(t, "suits") {
			values = samples[i]
		}
		changed := overlay(file, fields[i].in(rapid.SampledFrom(values).Draw(t, "value"))).(object)
		next, err := spec.Parse("job.json", []byte(toJSON(t, changed)))
		if err == nil && next.Jobs[0].TaskCount() < 10 && (next.Jobs[0].Sweep == nil || len(next.Jobs[0].Sweep.Sets) < 10) {
			file, result = changed, next
		}
	}
	return file, result
}

func TestWhatValidateAcceptsRunsAsWrittenOrDrawsAWarning(t *testing.T) {
	var fields []field
	var samples [][]any
	for _, f := range schemaFields(t, "app", object{}) {
		if !f.schema.Has("readOnly") && strings.Count(f.path, ".") < 4 && (!f.repeated || !strings.Contains(f.path, "[]")) {
			times := 1
			if _, ok := often[f.path]; ok {
				times = 8
			}
			for range times {
				fields, samples = append(fields, f), append(samples, append(slices.Concat(f.samples(t)...), often[f.path]...))
			}
		}
	}
	root, cases, launched := t.TempDir(), 0, 0
	rapid.Check(t, func(t *rapid.T) {
		file, read := acceptedFile(t, fields, samples)
		text, j := toJSON(t, file), read.Jobs[0]
		t.Log(text)
		checkOutcome(t, []byte(text))
		dir, err := os.MkdirTemp(root, "")
		require.NoError(t, err)
		s := startServer(t, dir)
		defer s.stop()
		cases++
		s.await(t, func(s *scheduler.Scheduler) bool { return len(s.GPUs()) > 0 })

		// The server may refuse what only it knows of, such as a dependency or a secret. It must say so beforehand.
		var validation client.Validation
		require.NoError(t, json.Unmarshal(s.request("POST", "/v1/validations", text).Body.Bytes(), &validation))
		previews, warnings, previewErr := s.Preview(auth.Identity{Role: auth.Admin}, accept(t, text).Jobs)
		submitted := s.request("POST", "/v1/jobs", text)
		require.Equal(t, validation.Refusal == nil, submitted.Code == http.StatusCreated, "%v %s", validation.Refusal, submitted.Body)
		if validation.Refusal != nil {
			require.True(t, previewErr != nil || len(warnings) > 0 || len(j.Dependencies) > 0, "%v", validation.Refusal)
			return
		}
		require.NoError(t, previewErr)

		fits := !slices.ContainsFunc(validation.Warnings, func(warning string) bool { return strings.Contains(warning, "would not start") })
		if fits && j.TaskCount() > 0 {
			require.Len(t, previews, len(j.Roles))
			for _, preview := range previews {
				s.await(t, func(*scheduler.Scheduler) bool { return s.cluster.first(preview.Role.Name) != nil })
				launch := s.cluster.first(preview.Role.Name)
				require.Equal(t, withoutExamples(t, preview), withoutExamples(t, *launch), "the dry run")
				checkAsWritten(t, file, launch, read.Warnings)
			}
			launched++
		}

		views := func(s *server) {
			for _, path := range []string{
				"/v1/jobs", "/v1/jobs" + j.ID, "/v1/why" + j.ID, "/v1/summary", "/v1/summary/jobs", "/v1/gpus", "/v1/usage",
				"/v2/apps?embed=apps.tasks", "/v2/groups", "/v2/tasks", "/v2/queue", "/v2/deployments",
			} {
				answer := s.request("GET", path, "")
				require.True(t, answer.Code == http.StatusOK && json.Valid(answer.Body.Bytes()), "%s: %d %s", path, answer.Code, answer.Body)
			}
		}
		views(s)
		s.stop()
		s = startServer(t, dir)
		defer s.stop()
		views(s)
		stored, err := s.Records.Job(j.ID, "")
		require.NoError(t, err)
		require.JSONEq(t, toJSON(t, j), toJSON(t, stored.Spec()), "after a restart")
		for i := 0; j.Sweep != nil && i < len(j.Sweep.Sets); i++ {
			require.Equal(t, j.Sweep.Sets[i], stored.Runs[i].Params)
		}
	})
	assert.Greater(t, launched, cases/2, "most files must get as far as a launch")
}

// withoutExamples leaves out of a launch the ids, folders and ports, of which a dry run shows examples.
func withoutExamples(t require.TestingT, launch msg.Launch) string {
	own := map[string]string{}
	for name, value := range launch.Env {
		if _, isOwn := launch.Role.Env[name]; isOwn || strings.Contains(name, "RESOURCE") {
			own[name] = value
		} else if strings.Trim(name, "0123456789") != "PORT_" {
			own[name] = ""
		}
	}
	return toJSON(t, []any{launch.JobID, launch.Labels, launch.Role, own, launch.Used.CPUs, launch.Used.Mem, len(launch.GPUs), len(launch.Used.Ports)})
}

// checkAsWritten is a second, naive reader. Each value that it finds must be the launch's, unless a warning names it.
func checkAsWritten(t require.TestingT, file object, launch *msg.Launch, warnings []string) {
	at := func(v any, keys ...string) any {
		for _, key := range keys {
			members, _ := v.(object)
			v = members[key]
		}
		return v
	}
	role := at(file, "tfmesos", "roles", launch.Role.Name)
	expect := func(name string, written, got any) {
		warned := slices.ContainsFunc(warnings, func(warning string) bool { return strings.Contains(warning, name) })
		if written != nil && !warned {
			require.Equal(t, strings.TrimSpace(fmt.Sprint(written)), strings.TrimSpace(fmt.Sprint(got)), name)
		}
	}
	inherited := func(keys ...string) any { return either(at(role, keys...), at(file, keys...)) }
	expect("cpus", inherited("cpus"), launch.Role.CPUs)
	expect("mem", inherited("mem"), launch.Role.Mem)
	expect("user", inherited("user"), launch.Role.User)
	expect("image", inherited("container", "docker", "image"), launch.Role.Image())
	if launch.Role.Name != job.PSRole {
		expect("gpus", inherited("gpus"), len(launch.GPUs))
	}
	if at(role, "cmd") == nil && at(role, "args") == nil {
		expect("cmd", file["cmd"], launch.Role.Cmd)
		expect("args", file["args"], launch.Role.Args)
	}
	variables, _ := overlay(file["env"], either(at(role, "env"), object{})).(object)
	for name, value := range variables {
		if at(file, "tfmesos", "sweep", name) == nil {
			expect(name, value, launch.Env[name])
		}
	}
	parameters, _ := inherited("container", "docker", "parameters").([]any)
	for _, p := range parameters {
		if name, value, _ := strings.Cut(fmt.Sprint(at(p, "value")), "="); at(p, "key") == "env" && at(file, "tfmesos", "sweep", name) == nil {
			expect(name, value, launch.Env[name])
		}
	}
}

func either(first, second any) any {
	if first != nil {
		return first
	}
	return second
}
