package spec_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
)

func TestADryRunSaysWhatSubmitWould(t *testing.T) {
	s := startServer(t, t.TempDir())
	defer s.stop()
	ada, bob := auth.Identity{User: "ada", Role: auth.Admin}, auth.Identity{User: "bob", Role: auth.User}
	jobs := func(file string) []job.Spec { return accept(t, file).Jobs }
	const inImage = `"container": {"docker": {"image": "tf"}}`
	_, err := s.Submit(ada, "a.json", jobs(app(inImage)), control.Mode{}, nil)
	require.NoError(t, err)

	forbidden := strings.Replace(parameter("cap-add", "SYS_ADMIN"), `"a"`, `"last"`, 1)
	for _, file := range []string{
		`{"id": "b", "dependencies": ["/a"], ` + inImage + `}`, `{"id": "b", "dependencies": ["/unknown"], ` + inImage + `}`, app(inImage),
		strings.TrimSuffix(manyApps(100, inImage), "]") + "," + forbidden + "]",
	} {
		_, _, previewErr := s.Preview(bob, jobs(file))
		require.Error(t, previewErr, "%.80s", file)
		_, err := s.Submit(bob, "b.json", jobs(file), control.Mode{}, nil)
		assert.ErrorContains(t, err, previewErr.Error())
	}

	long := `{"id": "b", "cmd": "true", "dependencies": [` + many(1000, `"/`+strings.Repeat("d", 150)+`%d"`) + `]}`
	uploaded := jobs(strings.Replace(parameter("workdir", "/src"), `"a"`, `"b"`, 1))
	uploaded[0].Upload = "code"
	for says, specs := range map[string][]job.Spec{"job /a is still": jobs(app(inImage)), "TFMESOS_INPUT_DIRS": jobs(long), "--workdir is ignored": uploaded} {
		_, warnings, err := s.Preview(ada, specs, specs[0].Dependencies...)
		require.NoError(t, err)
		assert.Contains(t, strings.Join(warnings, "\n"), says)
	}
}
