package spec_test

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/internal/spec"
)

var update = flag.Bool("update", false, "write the tables of docs/job-file.md from the schema")

// referenceTables groups an app's fields by their first key. The first table takes the rest.
var referenceTables = []struct{ title, keys string }{
	{"The task", ""},
	{"Container", "container"},
	{"Networks and ports", "networks ipAddress portDefinitions ports requirePorts"},
	{"Health checks", "healthChecks readinessChecks"},
	{"Under `tfmesos`", "tfmesos"},
}

func writeTable(page *strings.Builder, title string, fields []field) {
	fmt.Fprintf(page, "\n### %s\n\n| Field | Default | What becomes of it |\n|---|---|---|\n", title)
	for _, f := range fields {
		usual := ""
		if v := f.schema.Peek("default"); v.Given() {
			usual = "`" + strings.Trim(string(v.Node().JSON()), "\"\n") + "` "
		}
		fmt.Fprintf(page, "| `%s` | %s| %s |\n", f.path, usual, strings.ReplaceAll(f.text("description"), "|", `\|`))
	}
}

func referenceText(t *testing.T) string {
	tables := make([][]field, len(referenceTables))
	var inReply, inRole []string
	var group []field
	described := func(f field) bool {
		if f.text("description") == "" && !f.repeated && !f.schema.Has("properties") && !f.schema.Has("$ref") && !f.schema.Has("readOnly") {
			t.Errorf("%s: give %s a description that says what becomes of it", schemaFile, f.path)
		}
		return f.text("description") != "" && !f.repeated
	}
	for _, f := range appFields(t, "never") {
		key, isRoles := strings.CutPrefix(f.path, "tfmesos.roles.*.")
		switch {
		case f.schema.Has("readOnly"):
			inReply = append(inReply, "`"+f.path+"`")
		case isRoles && !strings.Contains(key, "."):
			inRole = append(inRole, "`"+key+"`")
		case described(f):
			first, _, _ := strings.Cut(strings.ReplaceAll(f.path, "[]", ""), ".")
			table := 0
			for i, candidate := range referenceTables {
				if strings.Contains(" "+candidate.keys+" ", " "+first+" ") {
					table = i
				}
			}
			tables[table] = append(tables[table], f)
		}
	}
	for _, f := range groupFields(t) {
		if described(f) {
			group = append(group, f)
		}
	}
	var page strings.Builder
	for i, table := range referenceTables {
		writeTable(&page, table.title, tables[i])
	}
	writeTable(&page, "A group", group)
	fmt.Fprintf(&page, "\nA [role](#roles) may give %s.\n", strings.Join(inRole, ", "))
	fmt.Fprintf(&page, "\nWhat a Marathon server adds to its replies is passed over: %s.\n\n", strings.Join(inReply, ", "))
	return page.String()
}

func TestTheReferenceListsEveryField(t *testing.T) {
	const name, end = "../../../docs/job-file.md", "<!-- End of the generated part. -->\n"
	const start = "<!-- Generated from " + schemaFile + " by: " + updateTables + " -->\n"
	page, err := os.ReadFile(name)
	require.NoError(t, err)
	before, rest, _ := strings.Cut(string(page), start)
	written, after, found := strings.Cut(rest, end)
	require.True(t, found, "%s must keep the comments around its tables", name)
	if *update {
		written = referenceText(t)
		require.NoError(t, os.WriteFile(name, []byte(before+start+written+end+after), 0o644))
	}
	assert.Equal(t, referenceText(t), written, "these tables come from the schema: make any change in %s, and run: %s", schemaFile, updateTables)
}

func TestThePageOnMovingNamesEveryFieldOfAWS(t *testing.T) {
	page, err := os.ReadFile("../../../docs/moving.md")
	require.NoError(t, err)
	missing := map[string]bool{}
	for _, file := range []string{
		fullBatch, fullECS, multiNode, `{"jobDefinitions": [` + batch(``, `"retryStrategy": {"evaluateOnExit": [{"action": "EXIT"}]}`) + `]}`,
		`{"ecsProperties": {"taskProperties": [{"containers": [{"image": "tf"}]}]}}`, ecs(`"systemControls": [{"value": "1"}]`),
	} {
		spec.KnownToAWS(file, func(_, key string) {
			if !regexp.MustCompile("[`.]" + key + "[`.]").Match(page) {
				missing[key] = true
			}
		})
	}
	assert.Empty(t, missing, "say in docs/moving.md what becomes of these")
}
