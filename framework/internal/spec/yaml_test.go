package spec_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/tfmesos/tfmesos/framework/internal/job"
	"github.com/tfmesos/tfmesos/framework/internal/spec"
	"github.com/tfmesos/tfmesos/framework/internal/spec/sweep"
)

const yamlJob = `# nightly
id: team/mnist
cmd: |
  cd /src
  python train.py # not a comment
gpus: 1.0
mem: "8192"
disk:
env: {VERSION: 1.10, AGENT: 007, COUNTRY: no, DEBUG: True, DAY: 2024-01-02, RATE: 1e-3, AT: 12:30, UNSET: ~}
container:
  docker:
    image: tf:2
    forcePullImage: yes
tfmesos:
  check: off
`

func TestYAMLGivesTheJobThatJSONDoes(t *testing.T) {
	want := accept(t, `{"id": "team/mnist", "cmd": "cd /src\npython train.py # not a comment\n", "gpus": 1, "mem": 8192,
		"env": {"VERSION": "1.10", "AGENT": "007", "COUNTRY": "no", "DEBUG": "True", "DAY": "2024-01-02", "RATE": "1e-3", "AT": "12:30"},
		"container": {"docker": {"image": "tf:2", "forcePullImage": true}}, "tfmesos": {"check": "off"}}`)
	for name, file := range map[string]string{
		"plain":           yamlJob,
		"CRLF":            strings.ReplaceAll(yamlJob, "\n", "\r\n"),
		"markers":         "%YAML 1.2\n---\n" + yamlJob + "...\n---\n# nothing\n",
		"in a list":       "-\n  " + strings.ReplaceAll(yamlJob, "\n", "\n  "),
		"a reply":         "app:\n  " + strings.ReplaceAll(yamlJob, "\n", "\n  "),
		"from a web page": strings.NewReplacer("\n  ", "\n\u00a0\u00a0", "id: ", "id:\u00a0", "gpus: ", "gpus:\u00a0").Replace(yamlJob),
		"quoted keys":     strings.Replace(yamlJob, "id:", `"id":`, 1),
	} {
		for _, encoding := range encodings {
			saved, err := encoding.NewEncoder().String(file)
			require.NoError(t, err)
			assert.Equal(t, want, accept(t, saved), name)
		}
		checkOutcome(t, []byte(file))
	}
	for _, file := range []string{strings.Replace(everyField, "1e-3", "7", 1), gangSweep, fullBatch, fullECS} {
		var tree yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(file, "\t", " ")), &tree))
		tree.Content[0].Style = 0 // a block, which is no JSON
		written, err := yaml.Marshal(&tree)
		require.NoError(t, err)
		require.False(t, json.Valid(written))
		assert.Equal(t, accept(t, file).Jobs, accept(t, string(written)).Jobs)
	}
}

func TestAYAMLNameAllowsFlowStyleAndJSON(t *testing.T) {
	for _, file := range []string{"{id: a, cmd: 'true'}", "// note\n{\"id\": \"a\",\n\t\"cmd\": \"true\"}"} {
		result, err := spec.Parse("job.YML", []byte(file))
		require.NoError(t, err)
		assert.Equal(t, accept(t, app(`"mem": 128`)), result)
	}
}

func TestYAMLAnchorsAndDocuments(t *testing.T) {
	result := accept(t, `
x-small: &small {cpus: 2, mem: 1024, cmd: small}
x-large: &large {mem: 4096, disk: 9}
id: g
apps:
  - {id: a, <<: *small}
  - <<: [*large, *small]
    id: b
    cmd: own
---
- {id: c, cmd: third}
`)
	var got []string
	for _, j := range result.Jobs {
		got = append(got, fmt.Sprintln(j.ID, j.Roles[0].Cmd, j.Roles[0].CPUs, j.Roles[0].Mem, j.Roles[0].Disk))
	}
	assert.Equal(t, []string{"/g/a small 2 1024 0\n", "/g/b own 2 4096 9\n", "/c third 1 128 0\n"}, got)
	assert.Empty(t, result.Warnings)
}

func aliasBomb(leaf string) string {
	file := "id: a\nx-0: &x0 " + leaf + "\n"
	for i := 1; i < 30; i++ {
		file += fmt.Sprintf("x-%d: &x%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*x%d,", i-1), 9))
	}
	return file
}

func TestYAMLRefusals(t *testing.T) {
	const start = "id: a\ncmd: run\n"
	for _, tc := range []struct {
		file string
		line int
		says string
	}{
		{start + "gpus: 0.5", 3, "gpus: must be a whole number"},
		{start + "gpus: 0x2", 3, "gpus: must be a number"},
		{start + "gpus: 1\nmem: 600\ngpus: 2", 5, "gpus: given twice, first on line 3"},
		{start + "---\nid: b\ncmd: run\nmem: -1", 6, "[1].mem: must be at least 0"},
		{start + "env:\n\tA: b", 4, "indented with a tab"},
		{start + "env:\n    A: b\n    B: c\n  C: d\nmem: 1", 6, "line up the keys"},
		{"id: a\ncmd: echo a: b\nmem: 1", 2, `put text that contains ": " in quotes`},
		{start + "user: \"a\nmem: 1\n", 3, "close the quotes"},
		{start + "args: [a, b\nmem: 1\n", 3, "close each ["},
		{start + "user: \"C:\\dir\"", 3, "backslash"},
		{start + "env: *gone", 3, "unknown anchor 'gone'"},
		{start + "gpus: {{ gpus }}", 3, "fill in the template"},
		{start + "user: {{ user }}:staff", 3, "fill in the template"},
		{start + "user: !Ref Name", 3, `the tag "!Ref"`},
		{start + "```\n", 3, "Markdown"},
		{start + "<<: 3", 1, "merges only objects"},
		{start + "env: &e {A: *e}", 3, "nested more than 64 deep"},
		{start + "env: &e {<<: *e}", 3, "nested more than 64 deep"},
		{start + "env: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), 3, "nested more than 64 deep"},
		{start + "env: " + strings.Repeat("[", 100_000), 3, "max depth"},
		{aliasBomb("a"), 8, "with its aliases written out"},
		{aliasBomb(strings.Repeat("a", 100_000)), 5, "with its aliases written out"},
		{start + "#" + strings.Repeat(" ", 1<<20), 0, "larger than 1 MiB"},
		{"---\n", 1, "has no job"},
		{"services:\n  web: {image: nginx}", 1, "Docker Compose"},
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

func TestASweepFileInYAML(t *testing.T) {
	for _, text := range []string{"LR: [0.10, 1e-3]", "- LR: 0.10\n- LR: 1e-3"} {
		flags := sweep.Flags{File: &sweep.File{Name: "standard input", Data: []byte(text)}}
		result, err := spec.Submission{Data: []byte(app(`"mem": 1`)), Flags: flags}.Parse()
		require.NoError(t, err)
		assert.Equal(t, [][]job.Param{{{Name: "LR", Value: "0.10"}}, {{Name: "LR", Value: "1e-3"}}}, result.Jobs[0].Sweep.Sets)
	}
}

func FuzzYAML(f *testing.F) {
	for _, seed := range []string{yamlJob, "a: &a {b: *a}", "- &a {id: a, cmd: b}\n- <<: [*a]\n  id: b\n---\n? [a]\n: !!int x", "id: \"\\x1b\"\n\tcmd: >"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { checkOutcome(t, []byte("---\n"+text)) })
}
