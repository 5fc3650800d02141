package api_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
	"github.com/tfmesos/tfmesos/framework/internal/api"
	"github.com/tfmesos/tfmesos/framework/internal/auth"
	"github.com/tfmesos/tfmesos/framework/internal/control"
	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/secret"
	"github.com/tfmesos/tfmesos/framework/internal/sharing"
)

// serveTeam has ada and bob in the team vision, and Cy_D in none. Only ada has the secret "adas", and both have "own".
func serveTeam(t *testing.T, namespaces bool, stored ...*job.Run) shared {
	dir := t.TempDir()
	for _, name := range []string{"users/ada/adas", "users/ada/own", "users/bob/own"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("hunter2"), 0o600))
	}
	teams := []sharing.Team{{Name: "vision", Members: []string{"ada", "bob"}}, {Name: "speech", Members: []string{"bob"}}}
	rules := control.Rules{Secrets: secret.Store(dir), Sharing: sharing.Config{Teams: teams}, Namespaces: namespaces}
	return serveUsersUnder(t, control.Config{Rules: rules}, &api.Server{}, stored...)
}

// with returns a job with these keys under tfmesos, and more of its own.
func with(id, tfmesos string, more ...any) string {
	return fmt.Sprintf(`{"id": %q, "cmd": "true", "tfmesos": {%s}%s}`, id, tfmesos, fmt.Sprint(more...))
}

func needing(source string) string {
	return fmt.Sprintf(`, "secrets": {"s": {"source": %q}}, "env": {"KEY": {"secret": "s"}}`, source)
}

func after(id string) string { return fmt.Sprintf(`, "dependencies": [%q]`, id) }

const (
	ofVision       = `"team": "vision"`
	visionsService = `"team": "vision", "restart": "always"`
)

func (s shared) spec(id string) *job.Spec { return new(s.stored(id)).Spec() }

func TestWhoMayDoWhatToAJob(t *testing.T) {
	ran := func(id, tfmesos string, seq uint64) *job.Run { return endedRun(t, id, seq, with(id, tfmesos), "x") }
	s := serveTeam(t, false, ran("private", "", 1), ran("teams", ofVision, 2), ran("shared", `"shared": true`, 3))
	for id, rights := range map[string][2]auth.Right{"private": {auth.Read, auth.Read}, "teams": {auth.Change, auth.Read}, "shared": {auth.Results, auth.Results}} {
		for i, user := range []string{"bob", "cy"} {
			status := func(needs auth.Right, allowed int) int {
				return map[bool]int{true: allowed, false: 403}[rights[i] <= needs]
			}
			s.expect(status(auth.Results, 200), user, "GET /v1/outputs/"+id, "")
			s.expect(status(auth.Results, 200), user, "POST /v1/boards", `{"jobs": [{"id": "`+id+`"}]}`)
			s.expect(status(auth.Results, 201), user, "POST /v1/jobs", with(user+id, "", after("/"+id)))
			s.expect(status(auth.Results, 201), user, "POST /v1/jobs", with(user+id+"-pinned", `"after": "any"`, after("/"+id+"@"+id)))
			s.expect(403, user, "GET /v1/definitions/"+id, "")
			s.expect(403, user, "DELETE /v1/outputs/"+id, "")
			s.expect(status(auth.Change, 200), user, "DELETE /v1/jobs/"+id, "")
			s.expect(status(auth.Change, 409), user, "POST /v1/updates", `{"jobs": [{"id": "`+id+`"}], "priority": 1}`)
			s.expect(status(auth.Change, 201), user, "POST /v1/retries/"+id, "{}")
		}
	}
}

func TestATeamMemberTakesAJobOverWithTheirOwnAccountAndSecrets(t *testing.T) {
	for line, body := range map[string]string{
		"POST /v1/retries/a": "{}", "POST /v1/reruns/a": "{}", "POST /v1/jobs": with("a", "", needing("own")),
	} {
		s := serveTeam(t, false)
		s.expect(201, "ada", "POST /v1/jobs", with("a", ofVision, needing("own")))
		s.expect(200, "bob", "DELETE /v1/jobs/a", "")
		s.expect(201, "bob", line, body)
		spec := s.spec("/a")
		assert.Equal(t, []string{"bob", "vision", "users/bob/own", auth.PrivateAccount("bob").IDs},
			[]string{spec.Owner, spec.Team, spec.Roles[0].Secrets[0].File, spec.Roles[0].User}, line)
		assert.Contains(t, s.audit("ada", client.AuditFilter{})[0], "/a taken over from ada")

		s.expect(403, "ada", "GET /v1/definitions/a", "")
		s.expect(200, "ada", "DELETE /v1/jobs/a", "")
		s.expect(201, "ada", "POST /v1/retries/a", "{}")
		assert.Equal(t, adasAccount, s.spec("/a").Roles[0].Account)
	}
}

func TestATeamMemberWhoLacksASecretOrAnInputIsRefused(t *testing.T) {
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", with("secret", ofVision, needing("adas")))
	s.expect(200, "bob", "DELETE /v1/jobs/secret", "")
	assert.Contains(t, s.expect(422, "bob", "POST /v1/retries/secret", "{}"), "users/bob/adas or shared/adas")

	private, reader := endedAs(t, job.Succeeded, "old", 1, with("data", "")), endedAs(t, job.Failed, "reader", 2, with("reader", ofVision, after("/data")))
	reader.After = []job.Input{{Run: "old"}}
	s = serveTeam(t, false, private, reader, endedAs(t, job.Succeeded, "new", 3, with("data", ofVision)))
	for _, line := range []string{"POST /v1/retries/reader", "POST /v1/reruns/reader"} {
		assert.Contains(t, s.expect(403, "bob", line, "{}"), "would get the output of one that it depends on")
	}
}

func TestAServiceStaysItsOwnersWhenItIsScaledAndPassesOnWhenItIsReplaced(t *testing.T) {
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", with("web", `"restart": "always"`, needing("adas")))
	private := s.stored("/web").ID
	s.expect(201, "ada", "POST /v1/jobs?replace=true", with("web", visionsService, needing("adas")))
	s.expect(403, "cy", "POST /v1/scales/web", `{"instances": 0}`)
	s.expect(200, "bob", "POST /v1/scales/web", `{"instances": 3}`)
	assert.Equal(t, []any{"ada", 3}, []any{s.spec("/web").Owner, s.spec("/web").Roles[0].Instances})

	s.expect(422, "bob", "POST /v1/restarts/web", "{}")
	s.expect(403, "bob", "POST /v1/rollbacks/web?run="+private, "{}")
	assert.Contains(t, s.expect(403, "bob", "POST /v1/jobs?replace=true", with("web", `"team": "speech", "restart": "always"`)), "only its owner, ada, may give it to another")
	s.expect(201, "bob", "POST /v1/jobs?replace=true", with("web", `"restart": "always"`))
	assert.Equal(t, []string{"bob", "vision"}, []string{s.spec("/web").Owner, s.spec("/web").Team})
}

func TestAMemberRetriesAndExtendsOnlyWhatIsMissingOfASweep(t *testing.T) {
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", with("s", ofVision+`, "sweep": {"A": [1, 2]}`, needing("own")))
	s.expect(200, "bob", "DELETE /v1/jobs/s?experiment=1", "")
	s.expect(201, "bob", "POST /v1/retries/s", "{}")
	s.expect(201, "bob", "POST /v1/jobs?extend=true", with("s", ofVision+`, "sweep": {"A": [3]}`, needing("own")))
	var files []string
	for _, run := range s.stored("/s").Runs {
		files = append(files, run.Spec.Roles[0].Secrets[0].File)
	}
	assert.Equal(t, []string{"users/ada/own", "users/bob/own", "users/bob/own"}, files)
	s.expect(409, "bob", "POST /v1/jobs?extend=true", with("s", ofVision+`, "shared": true, "sweep": {"A": [4]}`, needing("own")))
}

func TestATeamMustBeTheOwnersAndFollowsTheConfig(t *testing.T) {
	s := serveTeam(t, false)
	assert.Contains(t, s.expect(403, "ada", "POST /v1/jobs", with("a", `"team": "speech"`)), "not a team of ada; give one of vision")
	assert.Contains(t, s.expect(403, "cy", "POST /v1/jobs", with("a", ofVision)), "Cy_D is in no team")
	s.expect(201, "ada", "POST /v1/jobs", with("a", ofVision))

	rules := *s.Control.Rules()
	rules.Sharing = sharing.Config{Teams: []sharing.Team{{Name: "vision", Members: []string{"Cy_D"}}}}
	require.NoError(t, s.Control.Reconfigure(rules))
	s.expect(403, "bob", "DELETE /v1/jobs/a", "")
	s.expect(200, "cy", "DELETE /v1/jobs/a", "")
	s.expect(201, "root", "POST /v1/retries/a", "{}")
	assert.Equal(t, "ada", s.spec("/a").Owner, "she has left the team, and an admin takes nothing over")
}

func TestAServiceThatIsNoLongerSharedClosesItsFolderToOldRunsToo(t *testing.T) {
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", with("web", `"restart": "always", "shared": true`))
	old := s.stored("/web")
	s.expect(200, "cy", "GET /v1/outputs/web?run="+old.ID, "")
	s.expect(201, "ada", "POST /v1/jobs?replace=true", with("web", `"restart": "always"`))
	for _, line := range []string{"GET /v1/outputs/web?run=", "GET /v1/metrics/web?run="} {
		s.expect(403, "cy", line+old.ID, "")
	}
	s.expect(403, "cy", "POST /v1/boards", `{"jobs": [{"id": "web", "run": "`+old.ID+`"}]}`)
}

func TestAServicesFolderGoesBackAfterATakeoverThatIsRefusedOrRolledBack(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder away")
	}
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", with("web", visionsService))
	adas := s.stored("/web")
	isAdas := func() bool {
		info, err := os.Stat(adas.OutputDir())
		require.NoError(t, err)
		return info.Sys().(*syscall.Stat_t).Uid == 1000 && info.Mode().Perm() == 0o770
	}
	s.expect(422, "bob", "POST /v1/jobs?replace=true", with("web", visionsService+`, "shared": true`, after("/absent")))
	assert.True(t, isAdas())
	assert.Contains(t, s.expect(201, "bob", "POST /v1/jobs?replace=true", with("web", visionsService+`, "shared": true`)), "was last run by ada, and now runs with your account")
	assert.False(t, isAdas())
	s.expect(201, "root", "POST /v1/rollbacks/web?run="+adas.ID, "{}")
	assert.Equal(t, "ada", s.spec("/web").Owner, "her code must not get bob's secrets")
	assert.True(t, isAdas())
}

func TestASweepStaysItsSubmittersAndItsCodeItsAuthors(t *testing.T) {
	for _, experiment := range []string{"0", "1"} {
		s := serveTeam(t, false)
		s.expect(201, "ada", "POST /v1/jobs", with("s", ofVision+`, "array": 2`))
		s.expect(200, "bob", "DELETE /v1/jobs/s?experiment="+experiment, "")
		s.expect(201, "bob", "POST /v1/retries/s", "{}")
		s.expect(200, "bob", "DELETE /v1/jobs/s", "")
		s.expect(403, "bob", "DELETE /v1/outputs/s", "")
		s.expect(200, "ada", "GET /v1/definitions/s", "")
		assert.Equal(t, []string{"/s"}, s.ids("ada", client.JobFilter{Mine: true}))
		assert.Contains(t, s.expect(200, "ada", "GET /v1/outputs", ""), "job:/s")
		s.expect(201, "root", "POST /v1/reruns/s", "{}")
		assert.Equal(t, "bob", s.spec("/s").Owner)
	}
}

func TestARetriedExperimentsFolderPassesToTheMemberThoughADependantReadsIt(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder away")
	}
	s := serveTeam(t, false)
	s.expect(201, "ada", "POST /v1/jobs", "["+with("g/s", ofVision+`, "array": 2`)+","+with("g/next", ofVision, after("/g/s"))+"]")
	s.expect(200, "bob", "DELETE /v1/groups/g", "")
	s.expect(201, "bob", "POST /v1/retries/g/", "{}")
	info, err := os.Stat(s.stored("/g/s").Runs[1].OutputDir)
	require.NoError(t, err)
	assert.Contains(t, auth.PrivateAccount("bob").IDs, fmt.Sprint(info.Sys().(*syscall.Stat_t).Uid, ":"))
}
