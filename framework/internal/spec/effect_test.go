package spec_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

// kindsOfJob are the jobs in which each field is tried, since a field may matter to one and not to another.
func kindsOfJob() map[string]object {
	image := object{"docker": object{"image": "tf"}}
	return map[string]object{
		"no image":  {"id": "a", "cmd": "true"},
		"GPUs":      {"id": "a", "args": []any{"train"}, "gpus": 1, "mem": 1024, "container": image},
		"a service": {"id": "a", "cmd": "true", "container": image, "networks": []any{object{"mode": "container/bridge"}}, "tfmesos": object{"restart": "always"}},
		"a gang":    {"id": "a", "cmd": "true", "container": image, "tfmesos": object{"retries": 1, "roles": object{"chief": object{}}}},
	}
}

func (f field) types() []string {
	var types []string
	for _, kind := range f.resolved.Peek("type").OneOrMany() {
		if name, ok := kind.Text(); ok {
			types = append(types, name)
		}
	}
	if f.resolved.Has("enum") {
		return []string{"enum"}
	}
	return types
}

// samples returns groups of values for the field. The values in a group mean different things.
func (f field) samples(t testing.TB) (groups [][]any) {
	for _, kind := range f.types() {
		switch kind {
		case "enum":
			var options []any
			for _, option := range f.resolved.Peek("enum").Items("") {
				if !option.Is("tcp,udp") { // another spelling
					options = append(options, plain(t, option))
				}
			}
			groups = append(groups, options)
		case "boolean":
			groups = append(groups, []any{true, false})
		case "number", "integer":
			groups = append(groups, []any{0, 1, 2}, []any{600, 700})
		case "string":
			groups = append(groups, []any{"alpha", "default"}, []any{"/alpha", "/beta"}, []any{"5m", "6m"})
		case "array":
			if !f.resolved.Peek("items").Has("properties") {
				groups = append(groups, []any{[]any{"alpha"}, []any{"beta"}}, []any{[]any{201}, []any{202}},
					[]any{[]any{[]any{"hostname", "UNIQUE"}}, []any{[]any{"hostname", "CLUSTER"}}})
			}
		case "object":
			if !f.resolved.Has("properties") {
				groups = append(groups, []any{object{anyName: 1}, object{anyName: 2}})
			}
		}
	}
	return groups
}

// alreadyTrue reports the fields that can ask nothing of a job that it does not do anyway.
func alreadyTrue(path string, j job.Spec) bool {
	return path == "tfmesos.success" && !j.Gang || strings.HasSuffix(path, "requirePorts") && j.Roles[0].Network != nil
}

func TestEveryFieldTakesEffectOrIsPointedOut(t *testing.T) {
	tried := map[string]bool{}
	for kind, file := range kindsOfJob() {
		for _, f := range schemaFields(t, "app", file) {
			if f.repeated && kind != "a gang" || strings.HasPrefix(f.text("description"), "No effect") {
				continue
			}
			for _, values := range f.samples(t) {
				silent := map[string]any{} // by the job that it gives
				for _, value := range values {
					result, err := spec.Parse("job.json", []byte(toJSON(t, f.in(value))))
					if err != nil {
						assert.NotContains(t, err.Error(), "unknown key", "%s in %s", f.path, kind)
						continue
					}
					if tried[f.path] = true; len(result.Warnings) > 0 {
						continue
					}
					jobs := toJSON(t, result.Jobs)
					if sweep := result.Jobs[0].Sweep; sweep != nil {
						jobs += toJSON(t, sweep.Sets)
					}
					if other, same := silent[jobs]; same && !alreadyTrue(f.path, result.Jobs[0]) {
						t.Errorf("in %s, %s of %v and of %v give the same job, and no warning", kind, f.path, other, value)
					}
					silent[jobs] = value
				}
			}
		}
	}
	assert.Subset(t, slices.Collect(maps.Keys(tried)), []string{"gpus", "container.volumes[].mode", "tfmesos.roles.*.helper", "healthChecks[].port"})
}

func TestAnEmptyValueOfTheWrongTypeIsRefusedInEveryField(t *testing.T) {
	empties := map[string][]any{
		"string": {""}, "array": {[]any{}, []any{object{}}, []any{nil}}, "object": {object{}, object{"a": ""}},
	}
	for kind, file := range kindsOfJob() {
		member := maps.Clone(file)
		delete(member, "tfmesos") // so that it takes all the group's defaults
		for _, f := range slices.Concat(schemaFields(t, "app", file), schemaFields(t, "group", object{"id": "g", "apps": []any{member}})) {
			if f.repeated && kind != "a gang" || f.types() == nil {
				continue
			}
			for name, values := range empties {
				for _, value := range values {
					text := toJSON(t, f.in(value))
					if _, err := spec.Parse("job.json", []byte(text)); err == nil && !slices.Contains(f.types(), name) {
						t.Errorf("%s of %s is accepted in %s", f.path, toJSON(t, value), kind)
					}
				}
			}
		}
	}
}
