package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/registry"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

const everyKey = `{
  "server": "https://scheduler", "tokenFile": "token", "listen": ":8080", "data": "/var/lib/tfmesos",
  "master": ["m1", "m2:5051"], "principal": "tf", "secretFile": "~/secret", "role": "ml, *",
  "name": "lab", "user": "ada", "advertise": "10.0.0.1:7000", "executor": "../bin/executor",
  "gpuResource": "cards", "outputRoot": "runs", "unreachableTimeout": 0,
  "image": "tf:1", "prepull": ["tf:1", "tf:2"],
  "volumes": [{"hostPath": "~/data", "containerPath": "/data", "mode": "ro"}, {"hostPath": "cache", "containerPath": "/cache"}],
  "dockerParameters": [{"key": "shm-size", "value": "2g"}],
  "registries": {
    "nvcr.io": {"passwordEnv": "NGC_API_KEY"},
    "https://index.docker.io/v1/": {"username": "ada", "passwordFile": "hub"},
    "Registry.Test:5000": {"helper": "./login"}
  },
  "dockerConfig": true
}`

func parse(content string) (File, error) { return Parse("/lab/config.json", []byte(content)) }

func TestEveryKey(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	t.Setenv("DOCKER_CONFIG", "")
	saved := "\ufeff" + strings.NewReplacer("\n", " // a note\r\n", "true", `"TRUE",`).Replace(everyKey)
	for _, content := range []string{everyKey, saved} {
		file, err := parse(content)
		require.NoError(t, err)
		assert.Equal(t, "/lab/config.json:3: secretFile", file.Where("secretFile"))
		file.lines = nil
		assert.Equal(t, File{
			Path: "/lab/config.json", Server: "https://scheduler", TokenFile: "/lab/token", Listen: ":8080", Data: "/var/lib/tfmesos",
			Master: "m1,m2:5051", Principal: "tf", SecretFile: "/home/ada/secret", Roles: []string{"ml", "*"},
			Name: "lab", User: "ada", Advertise: "10.0.0.1:7000", Executor: "/bin/executor",
			GPUResource: "cards", OutputRoot: "/lab/runs", UnreachableTimeout: new(time.Duration(0)),
			Prepull: []string{"tf:1", "tf:2"},
			Jobs: spec.Settings{
				DefaultImage: "tf:1", Parameters: []job.Parameter{{Key: "shm-size", Value: "2g"}},
				Volumes: []job.Volume{{HostPath: "/home/ada/data", ContainerPath: "/data", ReadOnly: true}, {HostPath: "/lab/cache", ContainerPath: "/cache"}},
			},
			Registries: map[string]registry.Source{
				"nvcr.io":            {PasswordEnv: "NGC_API_KEY"},
				"docker.io":          {Username: "ada", PasswordFile: "/lab/hub"},
				"registry.test:5000": {Helper: "/lab/login"},
			},
			DockerConfig: "/home/ada/.docker/config.json",
		}, file)
	}
}

func TestAFileThatSaysNothing(t *testing.T) {
	for _, content := range []string{"", "// later\n", "{}", `{"server": null, "volumes": [], "registries": {}, "dockerConfig": false}`} {
		file, err := parse(content)
		require.NoError(t, err, content)
		file.lines = nil
		assert.Equal(t, File{Path: "/lab/config.json", Blank: !strings.Contains(content, "{")}, file)
	}
}

func login(fields string) string { return `{"registries": {"r.test": {` + fields + `}}}` }

func TestRefusals(t *testing.T) {
	for content, says := range map[string]string{
		"{\n\"server\": \"ftp://s\"}":                             `:2: server: "ftp://s" is not a server's address`,
		`{"master": "zk://me:hunter2@z/mesos"}`:                   "file:///PATH",
		`{"listen": 8080}`:                                        "listen: 8080 is not HOST:PORT",
		`{"unreachableTimeout": "-1m"}`:                           "not a usable duration",
		`{"gpuResource": "a b"}`:                                  "not a resource's name",
		`{"data": "$HOME/data"}`:                                  "no shell reads it",
		`{"data": "~ada/data"}`:                                   "only ~ is expanded",
		`{"image": "tf bash"}`:                                    "contains a space",
		`{"prepull": ["tf", "a/TF"]}`:                             `prepull[1]: "a/TF" has capitals`,
		`{"id": "a", "cmd": "true"}`:                              "this is a job file",
		"server: s":                                               "this is not JSON",
		`{"dockerParameters": [{"key": "pid", "value": "host"}]}`: "--pid cannot be set",
		`{"volumes": [{"hostPath": "/a", "containerPath": "/"}]}`: "would hide the whole image",
		`{"registries": {"myregistry": {"helper": "a"}}}`:         "not a registry's host",
		`{"registries": {"nvcr.io/nvidia": {"helper": "a"}}}`:     `write "nvcr.io"`,
		`{"registries": {"docker.io": {"helper": "a"}, "index.docker.io": {"helper": "b"}}}`: "already has the login",
		login(``): "has no password",
		login(`"username": "a", "paswordFile": "p"`): `did you mean "passwordFile"`,
		login(`"passwordFile": "p"`):                 "a user name is required",
		login(`"passwordFile": "p", "helper": "h"`):  "more than one source",

		`{"token": "hunter2"}`:                                  `"tokenFile"`,
		`{"server": "http://a:hunter2@s"}`:                      `"tokenFile"`,
		`{"master": "http://a:hunter2@m"}`:                      `"secretFile"`,
		login(`"username": "a", "password": "hunter2"`):         `name that with "passwordFile"`,
		login(`"username": "a", "passwordEnv": "hunter2!"`):     "not its value",
		login(`"username": "a:hunter2", "passwordEnv": "P"`):    "no colon",
		`{"registries": {"nvcr.io": "hunter2"}}`:                "must be an object",
		`{"registries": {"a:hunter2@r.test": {"helper": "h"}}}`: "cannot be written",
		login(`"username": "a", "password": hunter2`):           "may be a password",
		login("\"username\": \"a\"\n\"password\": \"hunter2\""): "put a comma",
		`"hunter2"`: "must be an object",
	} {
		file, err := parse(content)
		var refusal *spec.Error
		require.ErrorAs(t, err, &refusal, content)
		assert.Len(t, refusal.Problems, 1, content)
		assert.Contains(t, err.Error(), says)
		assert.NotContains(t, err.Error()+strings.Join(file.Warnings, ""), "hunter2")
	}
}

func TestAnUnknownKeyIsRefused(t *testing.T) {
	for text, says := range map[string]string{
		`{"token_file": "t"}`: `did you mean "tokenFile"?`, `{"sever": "s"}`: `did you mean "server"?`, `{"TLSKey": "k"}`: `did you mean "tlsKey"?`,
		`{"auth_required": true}`: "unknown key", `{"sharing": {"default": {"gpu": 1}}}`: `did you mean "gpus"?`,
		`{"sharing": {"teams": {"a": {"members": "b", "limit": 1}}}}`: "unknown key", `{"registries": {"nvcr.io": {"password_file": "p"}}}`: "passwordFile",
		`{"volumes": [{"hostPath": "/a", "containerPath": "/a", "mod": "RO"}]}`: `did you mean "mode"?`,
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, says, text)
	}
}

func TestWarnings(t *testing.T) {
	file, err := parse("{\n\"dockerParameters\": [{\"key\": \"gpus\", \"value\": \"all\"}]}")
	require.NoError(t, err)
	require.Len(t, file.Warnings, 1)
	assert.Contains(t, file.Warnings[0], ":2: dockerParameters[0]: Docker's --gpus is ignored")
	assert.Empty(t, file.Jobs.Parameters)
}

func TestWhichFileIsRead(t *testing.T) {
	dir := t.TempDir()
	write := func(name string, path ...string) string {
		file := filepath.Join(dir, filepath.Join(path...))
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
		require.NoError(t, os.WriteFile(file, []byte(`{"name": "`+name+`"}`), 0o644))
		return file
	}
	loaded := func(path string) string {
		file, err := Load(path)
		require.NoError(t, err)
		return file.Name
	}
	defer func(usual string) { systemFile = usual }(systemFile)
	systemFile = filepath.Join(dir, "etc.json")
	t.Setenv(Env, "")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("HOME", dir)

	assert.Empty(t, loaded(""))
	write("system", "etc.json")
	assert.Equal(t, "system", loaded(""))
	write("home", ".config", "tfmesos", "config.json")
	assert.Equal(t, "home", loaded(""))
	write("xdg", "xdg", "tfmesos", "config.json")
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(dir, "xdg"))
	assert.Equal(t, "xdg", loaded(""))
	t.Setenv(Env, write("variable", "variable.json"))
	assert.Equal(t, "variable", loaded(""))
	assert.Equal(t, "flag", loaded(write("flag", "flag.json")))
	t.Setenv(Env, os.DevNull)
	assert.Empty(t, loaded(""))

	t.Setenv(Env, filepath.Join(dir, "gone.json"))
	_, err := Load("")
	assert.ErrorContains(t, err, "gone.json: no such file or directory; set TFMESOS_CONFIG to")
}
