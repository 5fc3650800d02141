package api

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/engine/enginetest"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/msg"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

var plainJob = spec.Submission{Name: "job.json", Data: []byte(`{"id": "a", "cmd": "true"}`)}

// serverWith returns one that is good for parsing.
func serverWith(settings spec.Settings) *Server {
	return &Server{Control: control.New(control.Config{Rules: control.Rules{Jobs: settings}}, enginetest.New(msg.Snapshot{}), msg.Snapshot{})}
}

func TestTheQuerysSettingsLieOverTheServers(t *testing.T) {
	s := serverWith(spec.Settings{
		DefaultImage: "server",
		Volumes:      []job.Volume{{HostPath: "/server", ContainerPath: "/a"}, {HostPath: "/server", ContainerPath: "/b"}},
		Parameters:   []job.Parameter{{Key: "shm-size", Value: "1g"}, {Key: "workdir", Value: "/server"}},
	})
	parsed, err := s.parseJobs(auth.Operator, plainJob,
		"defaultImage=client&volume=/client:/b:ro&dockerParameter=shm-size=2g&dockerParameter=env=A=%26&dockerParameter=privileged=true")
	require.NoError(t, err)
	assert.Equal(t, &job.Container{
		Image: "client", ShmMiB: 2048,
		Volumes:    []job.Volume{{HostPath: "/server", ContainerPath: "/a"}, {HostPath: "/client", ContainerPath: "/b", ReadOnly: true}},
		Parameters: []job.Parameter{{Key: "workdir", Value: "/server"}, {Key: "env", Value: "A=&"}},
	}, parsed.Jobs[0].Roles[0].Container)
	require.Len(t, parsed.Warnings, 1)
	assert.Contains(t, parsed.Warnings[0], "query: dockerParameter[2]: Docker's --privileged is ignored")
}

func TestTheQueryGetsAJobsChecks(t *testing.T) {
	for query, says := range map[string]string{
		"image=--privileged":        "query: image: ",
		"defaultImage=a+b":          "query: defaultImage: ",
		"volume=/a":                 "is not a volume",
		"volume=/a:/b:shared":       "is not a volume",
		"volume=/a:/":               "would hide",
		"dockerParameter=pid=host":  "cannot be set",
		"dockerParameter=env=A=%00": "NUL",
		"array=0":                   "query: array: ",
		"array=10001":               "at most 10000",
		"maxParallel=two":           "query: maxParallel: ",
		"set=NV_GPU=1":              "keeps the name",
		"set=A=%ff":                 "not UTF-8",
		"image=a;b":                 "percent-encode",
	} {
		_, err := serverWith(spec.Settings{}).parseJobs(auth.Operator, plainJob, query)
		require.ErrorContains(t, err, says, query)
		assert.Equal(t, http.StatusBadRequest, ToError(err).Status)
	}
}
