package spec_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

func FuzzConstraint(f *testing.F) {
	f.Add("rack", "LIKE", `[[:alpha:]]\p{L}\Qa\E(b|c)+`)
	f.Add("hostname", "max_per", "2")
	f.Fuzz(func(t *testing.T, field, operator, value string) {
		constraints, err := spec.ParseConstraints([][]string{{field, operator, value}})
		if err == nil && (constraints[0].Operator == job.Like || constraints[0].Operator == job.Unlike) {
			_, err := regexp.Compile("^(?:" + constraints[0].Value + ")$")
			require.NoError(t, err)
		}
	})
}

// FuzzFlags gives any text to what a command line or a query adds to a job, and to the job's own texts of the same kinds.
func FuzzFlags(f *testing.F) {
	f.Add("/a:/b:ro", "mount=type=bind,\"dst=/c\"", "LR=1e-3", "CUDA_VISIBLE_DEVICES=0 ${A} {LR}")
	f.Add("/a:/b", "ulimit=nofile=1:unlimited", "A=", "--lr={A}")
	f.Fuzz(func(t *testing.T, volume, option, set, word string) {
		key, value, _ := strings.Cut(option, "=")
		own := object{"id": "a", "args": []string{word}, "env": object{"A": word}, "container": object{"docker": object{
			"image": "tf", "parameters": []object{{"key": key, "value": value}},
		}}}
		checkOutcome(t, []byte(toJSON(t, own)))

		settings, _, err := spec.ParseSettings(url.Values{"volume": {volume}, "dockerParameter": {option}})
		if err != nil {
			return
		}
		result, err := spec.Submission{Data: []byte(docker(``)), Settings: settings, Flags: sweep.Flags{Set: []string{set}}}.Parse()
		if name, value, _ := strings.Cut(set, "="); err == nil {
			require.Equal(t, value, result.Jobs[0].Roles[0].Env[name])
		}
	})
}
