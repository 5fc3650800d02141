package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each file has one mistake, and must get one message.
func TestRefusals(t *testing.T) {
	const (
		firstParameter = "container.docker.parameters[0]"
		firstVolume    = "container.volumes[0]"
		image          = "container.docker.image"
	)
	withID := func(id string) string { return fmt.Sprintf(`{"id": %q, "cmd": "true"}`, id) }
	withImage := func(name string) string {
		return fmt.Sprintf(`{"id": "a", "container": {"docker": {"image": %q}}}`, name)
	}
	like := func(pattern string) string { return app(fmt.Sprintf(`"constraints": [["a", "LIKE", %q]]`, pattern)) }

	for _, tc := range []struct{ file, field, says string }{
		{`[]`, "", "has no job"},
		{`[null]`, "", "has no job"},
		{`null`, "", "has no job"},
		{`{"apps": []}`, "", "has no job"},
		{`"train"`, "", "must be an object"},
		{`[7]`, "[0]", "must be an object"},
		{`{"id": "a", "run": {"cpus": 1, "cmd": "true"}}`, "run", "Metronome"},
		{`{"apiVersion": "batch/v1", "kind": "Job"}`, "", "Kubernetes"},
		{`{"id": "p", "containers": [{"name": "a"}]}`, "containers", "pods are not supported"},
		{`{"id": "g", "pods": [{"id": "p"}]}`, "pods", "pods are not supported"},

		{`{"cmd": "true"}`, "id", "required"},
		{`{"name": "a", "cmd": "true"}`, "id", `did you mean "id" where line 1 has "name"?`},
		{withID("/Équipe/ResNet_50 v2."), "id", `use "/equipe/resnet-50-v2"`},
		{withID("-a"), "id", `use "a"`},
		{withID("a/.."), "id", `use "a"`},
		{withID("/"), "id", "not a name"},
		{withID("a/tasks"), "id", `use "/a/tasks-job"`},
		{withID(strings.Repeat("a", 200)), "id", "201 bytes"},
		{`[` + withID("a") + ",\n" + withID("/a/") + `]`, "[1].id", "already the id of the job on line 1"},
		{`{"id": "g", "apps": [` + withID("/h/a") + `]}`, "apps[0].id", `use "/g/a"`},
		{`{"id": "g", "apps": [` + withID("../a") + `]}`, "apps[0].id", "not inside its group"},
		{`{"groups": [{"apps": [` + withID("a") + `]}]}`, "groups[0].id", "required"},

		{app(`"gpus": "0.5"`), "gpus", "whole number"},
		{app(`"gpus": -1`), "gpus", "at least 0"},
		{app(`"gpus": ""`), "gpus", "must be a number"},
		{app(`"gpus": true`), "gpus", "must be a number"},
		{app(`"cpus": 0`), "cpus", "at least 0.001"},
		{app(`"cpus": "NaN"`), "cpus", "must be a number"},
		{app(`"cpus": 1e999`), "cpus", "at most"},
		{app(`"constraints": [` + strings.Repeat(`["a", "LIKE", "`+strings.Repeat("x", 8000)+`"],`, 9) + `]`), "constraints[8][2]", "64 KiB in all"},
		{app(`"mem": "8G"`), "mem", "8192 for 8 GiB"},
		{app(`"mem": "1,024"`), "mem", "must be a number"},
		{app(`"mem": 8589934592`), "mem", "in MiB"},
		{app(`"disk": -1`), "disk", "at least 0"},
		{app(`"instances": 10001`), "instances", "at most 10000"},
		{app(`"taskKillGracePeriodSeconds": -1`), "taskKillGracePeriodSeconds", "at least 0"},
		{app(`"requirePorts": "maybe"`), "requirePorts", "true or false"},

		{app(`"args": ["a"]`), "args", "together with cmd"},
		{`{"id": "a", "cmd": " "}`, "cmd", "nothing to run"},
		{`{"id": "a", "command": "true"}`, "cmd", `did you mean "cmd"`},
		{`{"id": "a", "image": "tf"}`, "cmd", `did you mean "container.docker.image"`},
		{`{"id": "a", "container": {"type": "MESOS"}}`, "cmd", "nothing to run"},
		{`{"id": "a", "cmd": ["python"]}`, "cmd", `rename it to "args"`},
		{`{"id": "a", "args": "python a.py"}`, "args", `use "cmd"`},
		{`{"id": "a", "args": ["a", null]}`, "args[1]", "not null"},
		{`{"id": "a", "args": ["", "a"]}`, "args", "it is empty"},
		{`{"id": "a", "cmd": "a\u0000"}`, "cmd", "NUL"},
		{`{"id": "a", "cmd": "` + strings.Repeat("a", 128<<10) + `"}`, "cmd", "more than Linux passes"},
		{app(`"user": "--privileged"`), "user", "not a user name"},
		{app(`"user": "1:1"`), "user", "only with an image"},

		{app(`"env": {"A=B": "c"}`), `env["A=B"]`, `contain "="`},
		{app(`"env": {"A\u0000": "c"}`), `env["A\x00"]`, "NUL"},
		{app(`"env": {"A": {"secret": "s"}}`), "env.A.secret", "declares no secret"},
		{app(`"env": {"A": [1]}`), "env.A", "must be text"},
		{app(`"env": {"A": "1", "\u0041": "2"}`), "env.A", "given twice"},
		{app(`"env": ["A=b"]`), "env", "must be an object"},
		{app(`"labels": {"": "a"}`), `labels[""]`, "cannot be empty"},

		{app(`"fetch": [{"url": "http://h/a"}]`), "fetch[0].uri", `did you mean "uri"`},
		{app(`"fetch": [{"uri": "a", "destPath": "b/../../c"}]`), "fetch[0].destPath", "sandbox"},
		{app(`"fetch": [{"uri": "a", "destPath": "/c"}]`), "fetch[0].destPath", "sandbox"},
		{app(`"fetch": [{"uri": "a"}], "uris": ["b"]`), "uris", "other files"},
		{app(`"uris": ["a\nb"]`), "uris[0]", "not an address"},

		{app(`"constraints": ["hostname", "UNIQUE"]`), "constraints[0]", "a list of its own"},
		{app(`"constraints": [["hostname"]]`), "constraints[0]", "a field, an operator"},
		{app(`"constraints": [["a", "GROUPBY_"]]`), "constraints[0][1]", `did you mean "GROUP_BY"`},
		{app(`"constraints": [["a", "UNIQUE", "b"]]`), "constraints[0][2]", "takes no value"},
		{app(`"constraints": [["a", "IS"]]`), "constraints[0]", "needs a value"},
		{app(`"constraints": [["a", "MAX_PER", "0"]]`), "constraints[0][2]", "at least 1"},
		{app(`"constraints": [["a", "GROUP_BY", "x"]]`), "constraints[0][2]", "must be a number"},
		{like("(?!cpu).*"), "constraints[0][2]", "lookahead"},
		{like(`(a)\1`), "constraints[0][2]", "backreference"},
		{like("a++"), "constraints[0][2]", "possessive"},
		{like("[a-z&&[^b]]"), "constraints[0][2]", "class within a class"},
		{like("*gpu"), "constraints[0][2]", "not a Go regular expression"},
		{like("a)(b"), "constraints[0][2]", "not a Go regular expression"},
		{like(`\Qa`), "constraints[0][2]", "not a Go regular expression"},

		{app(`"ports": [65536]`), "ports[0]", "at most 65535"},
		{app(`"ports": [80, 80]`), "ports[1]", "listed twice"},
		{app(`"ports": [80], "portDefinitions": [{"port": 81}]`), "ports", "other ports"},
		{app(`"portDefinitions": [{"name": "a"}, {"name": "A"}]`), "portDefinitions[1]", "two ports are named"},
		{app(`"portDefinitions": [{"name": "a=b"}]`), "portDefinitions[0].name", "cannot name a port"},

		{app(`"container": "tf"`), "container", "must be an object"},
		{app(`"container": {"type": "DOCKER"}`), image, "needs an image"},
		{app(`"container": {"image": "tf"}`), image, `did you mean "docker.image"`},
		{app(`"container": {"type": "MESOS", "appc": {"image": "a"}}`), "container.appc", "not supported"},
		{withImage("--privileged"), image, "starts with a hyphen"},
		{withImage("tf bash"), image, "contains a space"},
		{withImage("${IMAGE}"), image, "not the name of an image"},
		{parameter("name", "a"), firstParameter, "Mesos names each container"},
		{parameter("init", "false"), firstParameter, "--init cannot be set"},
		{parameter("pid", "host"), firstParameter, "--pid cannot be set"},
		{parameter("d", "true"), firstParameter, "--detach cannot be set"},
		{parameter("restart", "always"), firstParameter, "--restart cannot be set"},
		{parameter("net", "bridge"), firstParameter, `"networks" chooses`},
		{parameter("network", "none"), firstParameter, `"networks" chooses`},
		{parameter("--shm-size", "1g"), firstParameter + ".key", "without leading hyphens"},
		{parameter("gpus=all", ""), firstParameter + ".key", "plain name"},
		{parameter("v", "/a:/sbin/docker-init:ro"), firstParameter, "supervisor"},
		{parameter("mount", "type=tmpfs,dst=/mnt/mesos/sandbox/"), firstParameter, "sandbox"},
		{volume("/a:b", "/c"), firstVolume + ".hostPath", "colon"},
		{volume("/a", "/c:ro"), firstVolume + ".containerPath", "colon"},
		{volume("~/a", "/c"), firstVolume + ".hostPath", "in full"},
		{volume("", "/c"), firstVolume + ".hostPath", "required"},
		{volume("a", "c"), firstVolume, "both be relative"},
		{volume("/a", "/sbin//docker-init"), firstVolume + ".containerPath", "supervisor"},
		{volume("/a", "."), firstVolume + ".containerPath", "sandbox"},
		{volumes(`{"hostPath": "/a", "containerPath": "/c"}, {"hostPath": "/b", "containerPath": "/c/"}`), "container.volumes[1].containerPath", "already mounted"},
		{volumes(`{"hostPath": "/a", "containerPath": "/c", "mode": "readonly"}`), firstVolume + ".mode", "RO, RW"},
		{volumes(`{"containerPath": "c", "persistent": {"size": 1}}`), firstVolume + ".persistent", "would be lost"},
		{volumes(`{"containerPath": "c", "external": {"name": "v"}}`), firstVolume + ".external", "without its data"},
		{volumes(`{"containerPath": "c", "secret": "s"}`), firstVolume + ".secret", "declares no secret"},
		{app(`"container": {"type": "MESOS", "volumes": [{"hostPath": "/a", "containerPath": "c"}]}`), firstVolume, "without an image"},

		{app(`"tfmesos": {"check": "enforced"}`), "tfmesos.check", `did you mean "enforce"`},
		{app(`"tfmesos": {"checkTimeout": "soon"}`), "tfmesos.checkTimeout", "duration"},
		{app(`"tfmesos": {"checkTimeout": 0}`), "tfmesos.checkTimeout", "at least 1"},
		{app(`"tfmesos": {"lostRetries": -1}`), "tfmesos.lostRetries", "at least 0"},
		{app(`"tfmesos": {"python": "cd /a && python"}`), "tfmesos.python", "needs a shell"},
	} {
		t.Run(tc.field+" "+tc.says, func(t *testing.T) {
			problems := refuse(t, tc.file)
			require.Len(t, problems, 1)
			assert.Equal(t, tc.field, problems[0].Field)
			assert.Contains(t, problems[0].String(), tc.says)
			assert.Positive(t, problems[0].Line)
			assert.NotEmpty(t, problems[0].Fix)
		})
	}
}

func TestSyntaxErrors(t *testing.T) {
	for _, tc := range []struct {
		file string
		line int
		says string
	}{
		{"", 1, "the file is empty"},
		{"\n// nothing yet\n", 1, "the file is empty"},
		{"```json\n{}\n```", 1, "Markdown"},
		{"import tensorflow", 1, "not JSON"},
		{"{\n“id”: “a”}", 2, "typographic quote"},
		{"{\n\"id\": \"a”,\n\"cmd\": \"b\"}", 2, "not closed on its line"},
		{"{\n'id': 'a'}", 2, "single quotes"},
		{"{\nid: \"a\"}", 2, "put keys and text in double quotes"},
		{"{\"id\": \"a\" // name\n\n\"cmd\": \"b\"}", 1, "comma is missing"},
		{"{\r\n\"id\" \"a\"}", 2, "colon is missing"},
		{"{\r\"id\": ,\r}", 2, "value is missing"},
		{"{\n\"tty\": True}", 2, "Python"},
		{"{\n\"gpus\": {{gpus}}}", 2, "placeholder"},
		{"{\n\"gpus\": ${GPUS}}", 2, "placeholder"},
		{"{\n\"mem\": 8G}", 2, `"8G" is not a JSON value`},
		{"{\n\"cmd\": \"echo \"hi\"\"}", 2, `as \"`},
		{"{\n\"cmd\": \"grep \\d\"}", 2, `backslash as \\`},
		{"{\n\"cmd\": \"a\tb\"}", 2, "tab"},
		{"{\n\"cmd\": \"a", 2, "not closed"},
		{"{\n\"args\": [\"a\"\n}", 3, "does not match"},
		{"{\n\"env\": {\n\"A\": \"b\"", 2, "ends before this { is closed"},
		{"{}\n{}", 2, "one list"},
		{"{\n/* a\n}", 2, "comment never ends"},
		{"{\n\u200b\"id\": 1}", 2, "U+200B"},
		{"{\n\"cmd\": \"caf\xe9\"}", 2, "not UTF-8"},
	} {
		t.Run(tc.says, func(t *testing.T) {
			problems := refuse(t, tc.file)
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].String(), tc.says)
			assert.Equal(t, tc.line, problems[0].Line)
			assert.NotEmpty(t, problems[0].Fix)
		})
	}
}
